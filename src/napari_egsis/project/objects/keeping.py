"""Move the result's objects to the kept ones."""

from dataclasses import replace

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import parts_of
from napari_egsis.project.objects.found import pieces_of
from napari_egsis.project.prompts import Point
from napari_egsis.project.raster import Raster


def keep(annotation: Annotation) -> tuple[Annotation, list[int]]:
    """With the found objects kept, and the ids that are newly kept.

    In each plane or volume, other pixels become an object of each class or, with the image's
    reach, of each piece.
    Strokes and points stay on planes that have no result, since nothing of them is kept.
    """
    labels, objects = annotation.labels(), annotation.all_objects()
    rejected, kinds = annotation.rejected.read(), dict(annotation.result.object_classes)
    free, start = (labels > BACKGROUND) & (objects == 0), annotation.next_id
    if annotation.result.objects is not None:
        free &= rejected == 0
    for index in map(annotation.grid.index, parts_of(annotation) if free.any() else ()):
        own = free[index]
        if annotation.settings.reach == "image":
            pieces, classes = pieces_of(labels[index] * own)
            numbers = pieces[own] - 1
        else:
            classes, numbers = np.unique(labels[index][own], return_inverse=True)
        wide = np.result_type(objects, np.min_scalar_type(start + len(classes)))
        objects = objects.astype(wide, copy=False)
        objects[index][own] = numbers.astype(wide) + start
        kinds |= enumerate(classes.tolist(), start)
        start += len(classes)
    if not kinds:
        raise InputError("There is no object to keep yet. Mark one, and wait for its outline.")
    names = {entry.id: entry.name for entry in completed(annotation.classes, kinds.values())}
    unsolved = annotation.result.labels.read() == 0
    found = replace(annotation.result, objects=None, object_classes={})  # They are no former ones.
    return replace(
        replace(annotation, result=found).without_marks().without_result(),
        strokes=Raster.of(annotation.strokes.read() * unsolved),
        points=tuple(point for point in annotation.points if _lies_in(point, unsolved)),
        elsewhere=annotation.elsewhere,
        objects=Raster.of(objects),
        rejected=Raster.of(rejected * ~free),
        object_classes={**annotation.object_classes, **{n: names[k] for n, k in kinds.items()}},
    ), sorted(kinds)


def _lies_in(point: Point, mask: Array) -> bool:
    index = np.clip(np.round(point.place), 0, np.subtract(mask.shape[-len(point.place) :], 1))
    return bool(mask[(..., *index.astype(int))].all())
