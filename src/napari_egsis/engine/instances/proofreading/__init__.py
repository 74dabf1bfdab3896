"""Correct objects, and find those that most likely need it."""
