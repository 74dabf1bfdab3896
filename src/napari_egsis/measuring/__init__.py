"""Measuring objects: a table with a row for each."""
