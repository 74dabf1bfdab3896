"""The parts of the Segment dock. Each shows the controller's state when it is refreshed."""
