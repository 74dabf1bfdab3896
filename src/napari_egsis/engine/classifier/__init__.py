"""A pixel classifier: learned from strokes, and applied to any image, a tile at a time."""
