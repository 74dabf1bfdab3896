"""What is known about the classes: strokes, a trimap, a box and appearance."""
