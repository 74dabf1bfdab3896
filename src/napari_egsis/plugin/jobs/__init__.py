"""Background jobs, and the base of the controllers that ask for them. None of it imports Qt."""
