"""All that touches napari or Qt."""
