"""From the present annotation to its result: the requests, and the weights that they need."""
