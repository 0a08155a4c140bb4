"""A model in memory: front ends, scorers and their lexicons."""
