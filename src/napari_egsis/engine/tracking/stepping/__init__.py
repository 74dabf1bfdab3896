"""One step of an outlined object: match it in the next frame, and redraw it there."""
