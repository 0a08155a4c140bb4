"""Clips as arrays, for other people's models."""
