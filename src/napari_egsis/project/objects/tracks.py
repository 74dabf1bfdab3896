"""Ids that last through the frames of an annotation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.tracking.identities import identify, numbered
from napari_egsis.engine.tracking.linking import Linker
from napari_egsis.engine.tracking.shapes import Shape
from napari_egsis.engine.tracking.stepping.tracks import Name
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import completed
from napari_egsis.project.marks import parts_of
from napari_egsis.project.objects.found import classes_of, overlaps
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import seeds_of

_HOPS = 0.2
"""Ids are no tracks if they change in this share of the steps from one frame to the next."""


def series_of(grid: Grid, parts: Sequence[Grid], axis: int | None = None) -> list[list[Grid]]:
    """The parts as runs along `axis`, or else along the first that tells them apart."""
    held, lines = sorted(parts[0].fixed - grid.fixed), dict[object, list[Grid]]()
    others = held[1:] if axis is None else [a for a in held if a != axis]
    for part in parts:
        lines.setdefault(tuple(part.window[a] for a in others), []).append(part)
    return list(lines.values())


def tracks_of(grid: Grid, objects: Mapping[Grid, Mapping[Name, Shape]]) -> Raster | None:
    """For `Result.tracks`, from what was followed in each part."""
    tracks = np.zeros(grid.shape, np.uint8)
    for line in series_of(grid, sorted(objects, key=lambda part: part.window)):
        numbers = numbered([objects[part] for part in line], line[0].space_shape)
        tracks = tracks.astype(np.result_type(tracks, numbers), copy=False)
        _write(tracks, grid, line, numbers)
    return Raster.of(tracks) or None


def followed(annotation: Annotation, labels: Array) -> tuple[Array, list[int]]:
    """The objects of `labels` from 1, as `track` tells them apart, and the class of each."""
    grid, result, seeds = annotation.grid, annotation.result, seeds_of(annotation)
    tracks = (result.tracks or result.labels.cleared()).read() * (labels == result.labels.read())
    objects, kinds = np.zeros(labels.shape, np.uint32), list[int]()
    for line in series_of(grid, parts_of(annotation)):
        classes, numbers, strokes = (_read(one, grid, line) for one in (labels, tracks, seeds))
        local = annotation.settings.reach == "local"
        ids, own = identify(classes, numbers, dict(enumerate(strokes)), local=local)
        ids[ids > 0] += len(kinds)
        _write(objects, grid, line, ids)
        kinds += own
    return objects, kinds


def is_film(annotation: Annotation, time: int | None) -> bool:
    """Whether it is taken frame by frame along the image's axis `time`."""
    parts = parts_of(annotation)
    return parts[0].window[time] != parts[-1].window[time] if time is not None else False


def linked(annotation: Annotation, objects: Array, time: int | None) -> tuple[Array, list[int]]:
    """`objects` under ids from 1 that last along `time`, and the class of each."""
    grid, linker, ids = annotation.grid, Linker(None), np.zeros(objects.shape, np.uint32)
    for number, line in enumerate(series_of(grid, parts_of(annotation), time)):
        for part in line:
            frame = objects[grid.index(part)].reshape(part.space_shape)
            own = np.union1d(frame[frame > 0], np.zeros(1, frame.dtype))
            found = linker.link(own.searchsorted(frame), classes_of(annotation, own), line=number)
            ids[grid.index(part)] = found.reshape(part.shape)
    return ids, linker.classes[1:]


def hop(annotation: Annotation, objects: Array, time: int | None) -> bool:
    """Whether their ids are plainly no tracks.

    An object that mostly lies on one of the last frame has hopped if it has another id than that.
    """
    grid, hops = annotation.grid, []
    for line in series_of(grid, parts_of(annotation), time):
        frames = [objects[grid.index(part)] for part in line]
        for before, after in pairwise(frames):
            sizes = dict(zip(*np.unique(after[after > 0], return_counts=True), strict=True))
            both = (before > 0) & (after > 0)
            pairs = overlaps(after[both], before[both])
            hops += [new != old for new, old, count in pairs if 2 * count > sizes[new]]
    return sum(hops) > _HOPS * len(hops)


def with_links(annotation: Annotation, time: int | None) -> Annotation:
    """Its kept objects get ids that last from frame to frame, and keep their pixels and classes."""
    if not can_link(annotation, time):
        raise InputError("Only kept or imported objects in a time series can be linked.")
    objects, kinds = linked(annotation, annotation.objects.read(), time)
    names = {entry.id: entry.name for entry in completed(annotation.classes, kinds)}
    alone = not (annotation.result.objects or annotation.result.former or annotation.rejected)
    start = 1 if alone else annotation.next_id
    objects = objects.astype(np.min_scalar_type(start + len(kinds)))
    objects[objects > 0] += start - 1
    classes = {n: names[kind] for n, kind in enumerate(kinds, start)}
    return replace(annotation, objects=Raster.of(objects), object_classes=classes)


def can_link(annotation: Annotation, time: int | None) -> bool:
    whole = bool(annotation.objects) and not annotation.objects_elsewhere
    return whole and is_film(annotation, time)


def _read(array: Array, grid: Grid, line: list[Grid]) -> Array:
    return np.array([array[grid.index(part)].reshape(part.space_shape) for part in line])


def _write(array: Array, grid: Grid, line: list[Grid], frames: Array) -> None:
    for part, frame in zip(line, frames, strict=True):
        array[grid.index(part)] = frame.reshape(part.shape)
