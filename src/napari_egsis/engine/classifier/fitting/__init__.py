"""Fit a model to painted images."""
