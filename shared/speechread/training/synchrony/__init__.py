"""Training the model of lips against sound: `python -m speechread.training.synchrony --help`."""
