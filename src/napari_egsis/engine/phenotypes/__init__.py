"""Sort objects into classes from a few examples of each."""
