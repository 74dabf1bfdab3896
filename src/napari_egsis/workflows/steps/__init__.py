"""The kinds of step. A step is known once its module is imported, so each is imported here."""

from napari_egsis.workflows.steps import classifying, growing, outlining, spots

__all__ = ["classifying", "growing", "outlining", "spots"]
