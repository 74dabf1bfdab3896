"""The algorithms. They take arrays and return arrays, and read no image files."""
