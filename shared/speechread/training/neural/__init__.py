"""Training the networks, in NumPy."""
