"""Counting touching objects, and proofreading them."""
