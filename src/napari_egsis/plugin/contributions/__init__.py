"""The reader, writers and samples that the manifest names."""
