"""Move the result's objects to the kept ones."""

from dataclasses import replace

import numpy as np
from skimage.measure import label

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import completed
from napari_egsis.project.prompts import Point
from napari_egsis.project.raster import Raster


def keep(annotation: Annotation) -> tuple[Annotation, range]:
    """An object of each class or, with the image's reach, of each piece, and the new ids.

    Strokes and points stay on planes that have no result, since nothing of them is kept.
    """
    labels, objects = annotation.labels(), annotation.objects.read()
    free = (labels > BACKGROUND) & (objects == 0)
    if not free.any():
        raise InputError("There is no object to keep yet. Mark one, and wait for its outline.")
    classes = pieces = labels[free]
    if annotation.settings.reach == "image":
        pieces = label(labels * free, connectivity=1)[free]
    _, firsts, numbers = np.unique(pieces, return_index=True, return_inverse=True)
    start = int(objects.max()) + 1
    ids, kinds = range(start, start + len(firsts)), classes[firsts].tolist()
    objects = annotation.objects.read(room=ids[-1])
    objects[free] = numbers + start
    names = {entry.id: entry.name for entry in completed(annotation.classes, kinds)}
    added = {number: names[kind] for number, kind in zip(ids, kinds, strict=True)}
    unsolved = annotation.result.labels.read() == 0
    return replace(
        annotation.without_marks().without_result(),
        strokes=Raster.of(annotation.strokes.read() * unsolved),
        points=tuple(point for point in annotation.points if _lies_in(point, unsolved)),
        elsewhere=annotation.elsewhere,
        objects=Raster.of(objects),
        object_classes={**annotation.object_classes, **added},
    ), ids


def _lies_in(point: Point, mask: Array) -> bool:
    index = np.clip(np.round(point.place), 0, np.subtract(mask.shape[-len(point.place) :], 1))
    return bool(mask[(..., *index.astype(int))].all())
