"""The kinds of step. A step is known once its module is imported, so each is imported here."""

from napari_egsis.workflows.steps import classifying, outlining

__all__ = ["classifying", "outlining"]
