"""Pictures, trimaps, data sets, tables and saved work, on disk."""
