"""Plots of the summaries, as matplotlib figures that need no pyplot and no window."""
