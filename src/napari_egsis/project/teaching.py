"""The annotations of the job "classify" share one classifier, and so their classes and settings."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.project.annotation import Annotation, Patch, Result
from napari_egsis.project.classes import completed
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


def seeds_of(annotation: Annotation) -> Array:
    """The strokes, points and hand edits in its window."""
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
    return seeds


def taught(annotation: Annotation) -> list[tuple[Window, Array]]:
    """All its seeds, in windows of the whole image's labels."""
    found = [(annotation.grid.corner, seeds_of(annotation))]
    found += [(patch.corner, patch.labels.read()) for patch in annotation.elsewhere]
    return [(Window.whole(one.shape).moved(corner), one) for corner, one in found if one.any()]


def moved(annotation: Annotation, grid: Grid) -> Annotation:
    """To another window of its image, with all its marks as strokes.

    Of its result, only the found and former objects in both windows stay, for their ids.
    """
    corner, empty, old = annotation.grid.corner, Raster(grid.shape), annotation.result
    marks = [Patch(own.starts, Raster.of(seeds)) for own, seeds in taught(annotation)]
    strokes, elsewhere = framed(marks, grid)
    objects, objects_elsewhere = framed(
        [Patch(corner, annotation.objects), *annotation.objects_elsewhere], grid
    )
    rejected, rejected_elsewhere = framed(
        [Patch(corner, annotation.rejected), *annotation.rejected_elsewhere], grid
    )
    result = Result(empty, former=old.former and framed([Patch(corner, old.former)], grid)[0])
    if old.objects:
        found = framed([Patch(corner, old.objects)], grid)[0]
        classes = {number: old.object_classes[number] for number in sorted(found.ids)}
        result = replace(result, objects=found, object_classes=classes)
    return replace(
        annotation.without_marks(),
        grid=grid,
        strokes=strokes,
        elsewhere=elsewhere,
        edits=empty,
        objects=objects,
        objects_elsewhere=objects_elsewhere,
        rejected=rejected,
        rejected_elsewhere=rejected_elsewhere,
        result=result,
    )


def framed(patches: Iterable[Patch], grid: Grid) -> tuple[Raster, tuple[Patch, ...]]:
    """The labels in a window, and what is left of them outside it."""
    window, patches = Window.whole(grid.shape).moved(grid.corner), [p for p in patches if p.labels]
    inside = np.zeros(grid.shape, np.result_type(np.uint8, *(p.labels.dtype for p in patches)))
    outside = []
    for patch in patches:
        own = Window.whole(patch.labels.shape).moved(patch.corner)
        if not (common := own.common(window)) and own.shape != grid.shape:
            outside.append(patch)
            continue
        labels = patch.labels.read()
        if common:
            part = labels[common.within(own)]
            np.copyto(inside[common.within(window)], part, where=part > 0)
            part[...] = 0
        for box in ndimage.find_objects((labels > 0).view(np.uint8)):
            corner = np.add(patch.corner, [span.start for span in box])
            outside.append(Patch(tuple(corner.tolist()), Raster.of(labels[box])))
    return Raster.of(inside), tuple(outside)


def shared(
    annotations: Iterable[Annotation], before: Annotation, after: Annotation
) -> list[Annotation]:
    """All that change if one does: it first. One that joins the job takes the others' settings."""
    others = [a for a in annotations if a.job == "classify" and a.id != after.id]
    if after.job != "classify" or not others:
        return [after]
    if before.job != "classify":
        classes = completed((*after.classes, *others[0].classes))
        settings, parted = others[0].settings, others[0].parted
        before = after = replace(after, classes=classes, settings=settings, parted=parted)
    removed = {entry.id for entry in before.classes} - {entry.id for entry in after.classes}
    changed = [after]
    for other in others:
        if _common(other) != _common(after):
            for label in removed:
                other = other.without_class(label)
            other = other.with_classes(after.classes)
            changed.append(replace(other, settings=after.settings, parted=after.parted))
    return changed


def _common(annotation: Annotation) -> tuple[object, ...]:
    return annotation.classes, annotation.settings, annotation.parted
