"""Advance an outlined object by one frame: match it there, and redraw its outline."""
