"""Trained models: their recipes, their file format and where they are kept."""
