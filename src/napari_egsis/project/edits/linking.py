"""Give the objects of a time-lapse ids that last from frame to frame."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections, Row, Status
from napari_egsis.engine.tracking.identities import identify
from napari_egsis.engine.tracking.linking import link_frames
from napari_egsis.engine.tracking.numbering import Followed, numbered
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.predictions import overlaps
from napari_egsis.project.marks import parts_of
from napari_egsis.project.series import series_of, time_axis

_HOPS = 0.2
"""Ids are no tracks if they change in this share of the steps from one frame to the next."""


def tracks_of(grid: Grid, objects: Mapping[Grid, Followed]) -> Array:
    """The labels for `Result.tracks`, from the outlines that were followed in each part."""
    tracks = np.zeros(grid.shape, np.uint8)
    for line in series_of(grid, sorted(objects, key=lambda part: part.window)):
        numbers = numbered([objects[part] for part in line], line[0].space_shape)
        tracks = tracks.astype(np.result_type(tracks, numbers), copy=False)
        _write(tracks, grid, line, numbers)
    return tracks


def followed(annotation: Annotation, labels: Array) -> Detections:
    """Number the followed outlines from 1 as `track` does, each with its class and its mother."""
    grid, result, seeds = annotation.grid, annotation.result, annotation.seeds.read()
    tracks = (result.tracks or result.labels.cleared()).read() * (labels == result.labels.read())
    objects, kinds, mothers = np.zeros(labels.shape, np.uint32), [0], [0]
    for line in series_of(grid, parts_of(annotation)):
        classes, numbers, strokes = (_read(one, grid, line) for one in (labels, tracks, seeds))
        local = annotation.settings.reach == "local"
        found = identify(classes, numbers, dict(enumerate(strokes)), local=local)
        assert found.predecessors is not None
        offset = len(kinds) - 1
        found.labels[found.labels > 0] += offset
        _write(objects, grid, line, found.labels)
        kinds += found.classes[1:].tolist()
        mothers += [n and n + offset for n in found.predecessors[1:].tolist()]
    return Detections(objects, np.array(kinds), predecessors=np.array(mothers))


def linked(annotation: Annotation, labels: Array, rows: Mapping[int, Row] | int) -> Detections:
    """Number `labels` from 1 so that an object has one label in all its frames."""
    grid, tracks = annotation.grid, np.zeros(labels.shape, np.uint32)
    lines = series_of(grid, parts_of(annotation), time_axis(annotation))
    parts = [(number, part) for number, line in enumerate(lines) for part in line]
    frames = (
        (line, Detections.of(labels[grid.index(part)].reshape(part.space_shape), rows))
        for line, part in parts
    )
    for (_, part), found in zip(parts, link_frames(frames, None), strict=True):
        tracks[grid.index(part)] = found.labels.reshape(part.shape)
    return Detections(tracks, found.classes)


def ids_hop(annotation: Annotation, objects: Array) -> bool:
    """Whether the ids of the objects change from frame to frame, and so are no tracks.

    An object that mostly lies on one of the last frame has hopped if it has another id than that.
    """
    grid, hops = annotation.grid, []
    for line in series_of(grid, parts_of(annotation), time_axis(annotation)):
        frames = [objects[grid.index(part)] for part in line]
        for before, after in pairwise(frames):
            sizes = dict(zip(*np.unique(after[after > 0], return_counts=True), strict=True))
            both = (before > 0) & (after > 0)
            pairs = overlaps(after[both], before[both])
            hops += [new != old for new, old, count in pairs if 2 * count > sizes[new]]
    return sum(hops) > _HOPS * len(hops)


def link(annotation: Annotation) -> Annotation:
    """Give the accepted objects ids that last through time. Their pixels and classes stay."""
    if not can_link(annotation):
        raise InputError("Only kept or imported objects in a time series can be linked.")
    old = annotation.objects
    tracks = linked(annotation, old.accepted.read(), old.rows)
    start = old.next_id if old.predicted or old.former or old.rejected else 1
    labels, inside = old.predicted.read(room=start + len(tracks.classes)), tracks.labels > 0
    labels[inside] = tracks.labels[inside].astype(labels.dtype) + (start - 1)
    rows = {n: Row(c, Status.ACCEPTED) for n, c in enumerate(tracks.classes[1:].tolist(), start)}
    return replace(annotation, objects=old.changed(rows, labels=old.labels.write(labels)))


def can_link(annotation: Annotation) -> bool:
    accepted = annotation.objects.accepted
    return bool(accepted) and accepted == accepted.cropped() and time_axis(annotation) is not None


def _read(array: Array, grid: Grid, line: list[Grid]) -> Array:
    return np.array([array[grid.index(part)].reshape(part.space_shape) for part in line])


def _write(array: Array, grid: Grid, line: list[Grid], frames: Array) -> None:
    for part, frame in zip(line, frames, strict=True):
        array[grid.index(part)] = frame.reshape(part.shape)
