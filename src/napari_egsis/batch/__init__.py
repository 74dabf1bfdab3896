"""Many cases at once: how each is segmented, by which workers, and its resumable result."""
