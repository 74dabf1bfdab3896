"""From pixels to the regions that become the graph's vertices."""
