"""Move the result's objects to the kept ones."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import parts_of
from napari_egsis.project.objects.found import pieces_of
from napari_egsis.project.objects.tracks import followed
from napari_egsis.project.prompts import Point
from napari_egsis.project.raster import Raster


def keep(annotation: Annotation) -> tuple[Annotation, list[int]]:
    """With the found objects kept, and the ids that are newly kept.

    In each plane or volume, other pixels become an object of each class or, with the image's
    reach, of each piece. Objects that were followed through frames keep one id.
    Strokes and points stay on planes that have no result, since nothing of them is kept.
    """
    labels, objects = annotation.labels(), annotation.all_objects()
    rejected, kinds = annotation.rejected.read(), dict(annotation.result.object_classes)
    free, start = (labels > BACKGROUND) & (objects == 0), annotation.next_id
    if annotation.result.objects is not None:
        free &= rejected == 0
    if free.any():
        numbers, classes = _numbered(annotation, labels * free)
        wide = np.result_type(objects, np.min_scalar_type(start + len(classes)))
        objects = objects.astype(wide, copy=False)
        objects[free] = numbers[free].astype(wide) + (start - 1)
        kinds |= enumerate(classes, start)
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


def _numbered(annotation: Annotation, labels: Array) -> tuple[Array, list[int]]:
    """Objects that count from 1, and the class of each."""
    grid, parts, settings = annotation.grid, parts_of(annotation), annotation.settings
    if len(parts) > 1 and annotation.stack.startswith("each") and settings.method != "thesis":
        return followed(annotation, labels)
    numbers, kinds = np.zeros(labels.shape, np.uint32), list[int]()
    for index in map(grid.index, parts):
        own = labels[index] > 0
        if settings.reach == "image":
            pieces, classes = pieces_of(labels[index])
            places = pieces[own] - 1
        else:
            classes, places = np.unique(labels[index][own], return_inverse=True)
        numbers[index][own] = places + len(kinds) + 1
        kinds += classes.tolist()
    return numbers, kinds


def _lies_in(point: Point, mask: Array) -> bool:
    index = np.clip(np.round(point.place), 0, np.subtract(mask.shape[-len(point.place) :], 1))
    return bool(mask[(..., *index.astype(int))].all())
