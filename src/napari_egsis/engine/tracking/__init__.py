"""Track objects through time, by following outlined ones or by linking detected ones."""
