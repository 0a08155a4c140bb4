"""Measuring a model on labelled clips."""
