"""The `napari-egsis` command."""
