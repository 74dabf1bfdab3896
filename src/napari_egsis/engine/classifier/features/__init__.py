"""What the classifier sees of an image: the same at any exposure, and in any tile."""
