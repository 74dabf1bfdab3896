"""Count an annotation's objects as its table does."""

from functools import lru_cache

import numpy as np

from napari_egsis.core.grid import Grid
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import parts_of
from napari_egsis.project.raster import Raster


def count_of(annotation: Annotation) -> tuple[int, int]:
    """Its objects and its ids. An id may be in several planes or volumes, as a track's is."""
    rasters = list(filter(None, (annotation.objects, annotation.result.objects)))
    ids = len(annotation.objects.ids) + len(annotation.result.object_classes)
    if rasters and len(parts := tuple(parts_of(annotation))) > 1:
        return sum(_in_each(one, annotation.grid, parts) for one in rasters), ids
    return ids, ids


@lru_cache(maxsize=2)
def _in_each(objects: Raster, grid: Grid, parts: tuple[Grid, ...]) -> int:
    labels = objects.read()
    return sum(len(np.unique(own[own > 0])) for own in (labels[grid.index(p)] for p in parts))
