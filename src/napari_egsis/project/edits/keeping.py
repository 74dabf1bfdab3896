"""Keep: turn the result into accepted objects, and clear the marks for the next ones."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections, Row, Status
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.edits.linking import followed
from napari_egsis.project.edits.predictions import pieces_of, unclaimed
from napari_egsis.project.marks import parts_of
from napari_egsis.project.prompts import Point, Shape

_SAME_OBJECT = 0.6
"""The IoU from which two boxes are taken to mean one object."""


def keep(annotation: Annotation, *, may_be_empty: bool = False) -> tuple[Annotation, list[int]]:
    """Accept what the result shows, and return the ids that are newly accepted too.

    In each plane or volume, each outlined class becomes an object or, with the image's reach, each
    piece does. Outlines that were followed through frames keep one id until they divide. Strokes
    and points stay on planes that have no result, since nothing of those is kept.
    """
    objects, result, ids = annotation.objects, annotation.result, list[int]()
    if result.has_objects:
        objects = objects.accepting(ids := objects.ids(Status.PREDICTED))
    classes, rejected = annotation.labels(), objects.rejected.read()
    free = (classes > BACKGROUND) & (objects.accepted.read() == 0)
    if result.has_objects:
        free &= rejected == 0
    if free.any():
        outlined = _numbered(annotation, classes * free)
        numbers, new = outlined.labels, outlined.classes[1:].tolist()
        start = objects.next_id
        labels = objects.labels.read(room=start + len(new))
        if objects.predicted:  # An outline takes the place of the predictions that it covers.
            found = objects.predicted.read()
            labels[(found > 0) & (unclaimed(found, free) == 0)] = 0
        labels[free] = numbers[free].astype(labels.dtype) + (start - 1)
        rows = {n: Row(class_id, Status.ACCEPTED) for n, class_id in enumerate(new, start)}
        if outlined.predecessors is not None:
            for n, mother in enumerate(outlined.predecessors[1:].tolist(), start):
                rows[n] = rows[n]._replace(predecessor=mother and mother + start - 1)
        objects, ids = objects.changed(rows, labels=objects.labels.write(labels)), ids + list(rows)
    if not (ids or may_be_empty):
        raise InputError("There is no object to keep yet. Mark one, and wait for its outline.")
    unsolved, empty = result.labels.read() == 0, annotation.edits.cleared()
    return replace(
        annotation.without_marks(),
        strokes=annotation.strokes.write(annotation.strokes.read() * unsolved),
        points=tuple(point for point in annotation.points if _lies_in(point, unsolved)),
        edits=empty,
        result=Result(empty),
        objects=objects.changed(rejected=objects.rejected.write(rejected * ~free)),
    ), ids


def _numbered(annotation: Annotation, labels: Array) -> Detections:
    """Number the outlined objects from 1."""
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
    return Detections(numbers, np.array([0, *kinds]))


def _lies_in(point: Point, mask: Array) -> bool:
    index = np.clip(np.round(point.place), 0, np.subtract(mask.shape[-len(point.place) :], 1))
    return bool(mask[(..., *index.astype(int))].all())


def begins_next_object(annotation: Annotation, shape: Shape) -> bool:
    """Whether a new box or lasso is for another object than those that the annotation has.

    One that mostly covers an earlier one widens that. In a stack, several bound one object.
    """
    if not (annotation.step.bounded and annotation.shapes and len(annotation.grid.space) == 2):
        return False
    return all(_overlap(shape, other) < _SAME_OBJECT for other in annotation.shapes)


def _overlap(*shapes: Shape) -> float:
    """The IoU of two shapes' bounding boxes."""
    corners = [np.array(shape.corners)[:, -2:] for shape in shapes]
    lows, highs = np.array([(own.min(axis=0), own.max(axis=0) + 1) for own in corners]).swapaxes(
        0, 1
    )
    shared = (highs.min(axis=0) - lows.max(axis=0)).clip(0).prod()
    return float(shared / ((highs - lows).prod(axis=1).sum() - shared))
