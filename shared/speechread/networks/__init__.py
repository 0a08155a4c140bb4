"""Small convolutional networks, in NumPy."""
