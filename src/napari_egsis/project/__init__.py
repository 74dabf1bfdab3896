"""The document that owns all of a user's work. It imports neither napari nor Qt."""
