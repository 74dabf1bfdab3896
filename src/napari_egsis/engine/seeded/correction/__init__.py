"""Short strokes as corrections, which change a result only where it is wrong around them."""
