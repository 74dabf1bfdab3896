"""The annotations of the job "classify" share one classifier, and so their classes and settings."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np

from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.project.annotation import Annotation, Patch, Result
from napari_egsis.project.classes import completed
from napari_egsis.project.grid import Grid
from napari_egsis.project.prompts import Prompts
from napari_egsis.project.raster import Raster


def teachers(annotations: Iterable[Annotation]) -> tuple[Annotation, ...]:
    return tuple(a for a in annotations if a.job == "classify" and (a.is_marked or a.edits))


def checksum(annotation: Annotation) -> str:
    """Of what it teaches, and the same after saving."""
    digest = hashlib.sha256(json.dumps([asdict(point) for point in annotation.points]).encode())
    here = [Patch(annotation.grid.corner, one) for one in (annotation.strokes, annotation.edits)]
    for patch in (*here, *annotation.elsewhere):
        if patch.labels:
            digest.update(repr((patch.corner, patch.labels.shape)).encode() + patch.labels.packed)
    return digest.hexdigest()[:16]


def taught(annotation: Annotation) -> list[tuple[Window, Array]]:
    """Its strokes, points and hand edits as seeds, in windows of the whole image's labels."""
    grid, seeds = annotation.grid, annotation.strokes.read()
    if annotation.points:
        seeds = seeds.astype(
            np.result_type(seeds, *(np.min_scalar_type(p.label) for p in annotation.points))
        )
        prompts = Prompts.of(annotation.points, (), grid)
        for part in grid.parts(grid.space[-2:]):
            plane = seeds[grid.index(part)]
            plane[...] = prompts.with_points(plane.reshape(part.space_shape), part).reshape(
                part.shape
            )
    if annotation.edits:
        edits = annotation.edits.read()
        seeds = np.where(edits, np.maximum(edits, BACKGROUND + 1) - 1, seeds)
    found = [(grid.corner, seeds), *((p.corner, p.labels.read()) for p in annotation.elsewhere)]
    return [(Window.whole(one.shape).moved(corner), one) for corner, one in found if one.any()]


def moved(annotation: Annotation, grid: Grid) -> Annotation:
    """To another window of its image, with all its marks as strokes, and without a result."""
    window, pieces = Window.whole(grid.shape).moved(grid.corner), taught(annotation)
    strokes = np.zeros(grid.shape, np.result_type(np.uint8, *(seeds for _, seeds in pieces)))
    elsewhere = []
    for own, seeds in pieces:
        if common := own.common(window):
            part, there = seeds[common.within(own)], strokes[common.within(window)]
            np.copyto(there, part, where=part > 0)
            part[...] = 0
        if (places := np.argwhere(seeds)).size:
            box = Window.of(places.min(axis=0), places.max(axis=0) + 1)
            elsewhere.append(Patch(box.moved(own.starts).starts, Raster.of(seeds[box.slices])))
    empty = Raster(grid.shape)
    return replace(
        annotation.without_marks(),
        grid=grid,
        strokes=Raster.of(strokes),
        elsewhere=tuple(elsewhere),
        edits=empty,
        objects=empty,
        result=Result(empty),
    )


def shared(
    annotations: Iterable[Annotation], before: Annotation, after: Annotation
) -> list[Annotation]:
    """All that change if one does: it first. One that joins the job takes the others' settings."""
    others = [a for a in annotations if a.job == "classify" and a.id != after.id]
    if after.job != "classify" or not others:
        return [after]
    if before.job != "classify":
        classes = completed((*after.classes, *others[0].classes))
        before = after = replace(after, classes=classes, settings=others[0].settings)
    removed = {entry.id for entry in before.classes} - {entry.id for entry in after.classes}
    changed = [after]
    for other in others:
        if (other.classes, other.settings) != (after.classes, after.settings):
            for label in removed:
                other = other.without_class(label)
            changed.append(replace(other, classes=after.classes, settings=after.settings))
    return changed
