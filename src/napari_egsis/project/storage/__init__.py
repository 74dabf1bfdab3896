"""A project on disk: as a file, and as the copy that outlives a crash."""
