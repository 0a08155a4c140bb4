"""Hidden Markov models: state scores, search and alignment."""
