"""Count an annotation's objects as its table does."""

from functools import lru_cache

import numpy as np

from napari_egsis.project.annotation import Annotation
from napari_egsis.project.grid import Grid
from napari_egsis.project.marks import parts_of
from napari_egsis.project.raster import Raster


def count_of(annotation: Annotation) -> tuple[int, int]:
    """Its objects and its ids. An imported id may be in several planes or volumes, as a track's."""
    kept, found = annotation.objects, len(annotation.result.object_classes)
    count = len(kept.ids)
    if kept and len(parts := parts_of(annotation)) > 1:
        count = _in_each(kept, annotation.grid, tuple(parts))
    return count + found, len(kept.ids) + found


@lru_cache(maxsize=1)
def _in_each(objects: Raster, grid: Grid, parts: tuple[Grid, ...]) -> int:
    labels = objects.read()
    return sum(len(np.unique(own[own > 0])) for own in (labels[grid.index(p)] for p in parts))
