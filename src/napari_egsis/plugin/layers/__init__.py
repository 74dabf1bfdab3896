"""Images, seeds and classes as napari's layers: their metadata, and where they lie."""
