"""The similarity graph, and the algorithms that run on graphs."""
