"""Take labels from another program as an annotation's objects."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation, Patch
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import parts_of
from napari_egsis.project.objects.found import pieces_of
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import seeds_of

_LARGEST = 2**62
"""It leaves room for further ids in any 64-bit type."""


def checked_ids(labels: Array, name: str) -> Array:
    """As unsigned integers. ImageJ saves ids as floats."""
    whole = labels.dtype.kind != "f" or np.array_equal(labels, np.floor(labels))
    if not whole or labels.min() < 0 or labels.max().item() > _LARGEST:
        raise InputError(
            f"{name} holds values from {labels.min()} to {labels.max()}. Objects need 0 for the "
            "background, and a whole number from 1 to 2⁶² each."
        )
    if not labels.any():
        raise InputError(f"{name} holds no object.")
    return labels.astype(np.min_scalar_type(int(labels.max())))


def numbered(annotation: Annotation, mask: Array) -> Array:
    """An id for each connected piece, in each plane or volume."""
    objects, count = np.zeros(mask.shape, np.uint32), 0
    for index in map(annotation.grid.index, parts_of(annotation)):
        pieces, classes = pieces_of((mask[index] > 0) * np.uint8(BACKGROUND + 1))
        objects[index] = np.where(pieces, pieces + count, 0)
        count += len(classes)
    return objects


def with_imported(annotation: Annotation, objects: Array, kind: int) -> Annotation:
    """They are kept, with the class `kind`, in place of all others, found now or later."""
    raster, result = Raster.of(objects), replace(annotation.result, former=None)
    dabs = Raster.of((seeds_of(annotation) > BACKGROUND).view(np.uint8))
    others = [one for one in annotation.imported if one.window != annotation.window]
    if result.objects is not None:
        labels = result.labels.read(room=kind)
        solved = labels > 0
        labels[solved] = np.where(objects[solved], kind, BACKGROUND)
        result = replace(
            result, labels=Raster.of(labels), objects=raster.cleared(), object_classes={}
        )
    name = next(c.name for c in completed(annotation.classes, [kind]) if c.id == kind)
    outside = frozenset().union(*(patch.labels.ids for patch in annotation.objects_elsewhere))
    if outside & raster.ids:
        raise InputError("Objects elsewhere on this image have some of these ids already.")
    names = {n: own for n, own in annotation.object_classes.items() if n in outside}
    return replace(
        annotation,
        objects=raster,
        rejected=Raster.of(annotation.rejected.read() * (objects == 0)),
        imported=(*others, Patch(annotation.grid.corner, dabs)),
        result=result,
        object_classes=names | dict.fromkeys(sorted(raster.ids), name),
    )
