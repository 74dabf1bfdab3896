"""Studies of a data set, their reports, and blind comparisons."""
