"""What the docks do, on napari's models alone, so that it is tested without a window."""
