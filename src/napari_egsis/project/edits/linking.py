"""Give the objects of a time-lapse ids that last from frame to frame."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections, Hops, Row, Status, are_no_tracks
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.engine.tracking.identities import identify
from napari_egsis.engine.tracking.numbering import Followed, numbered
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.objects import with_object_set
from napari_egsis.project.edits.predictions import overlaps
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import parts_of
from napari_egsis.project.series import brightness_of, frames_of, pins_in, series_of, time_axis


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


def linked(
    annotation: Annotation, labels: Array, rows: Mapping[int, Row] | int, firm: Array | None = None
) -> Detections:
    """Number `labels` from 1 so that an object has one label in all its frames.

    `firm` is a mask of the objects that must not be split.
    """
    grid, image = annotation.grid, LazyImage.of(annotation)
    tracks = np.zeros(labels.shape, np.uint32)
    lines, parts = zip(*frames_of(annotation, parts_of(annotation)), strict=True)

    def detections(part: Grid) -> Detections:
        index = grid.index(part)
        own = Detections.of(labels[index], rows, None if firm is None else firm[index])
        return own.reshaped(part.space_shape)

    frames = zip(lines, map(detections, parts), strict=True)
    pixels = brightness_of(annotation, parts)
    all_found = link_frames(frames, image.spacing(parts[0]), pixels, pins_in(annotation, parts))
    for part, found in zip(parts, all_found, strict=True):
        tracks[grid.index(part)] = found.labels.reshape(part.shape)
    return replace(found, labels=tracks)


def ids_hop(annotation: Annotation, objects: Array) -> bool:
    """Whether the ids of the objects change from frame to frame, and so are no tracks.

    An object that mostly lies on one of the last frame has hopped if it has another id than that.
    """
    grid, steps, gapless = annotation.grid, [], True
    for line in series_of(grid, parts_of(annotation), time_axis(annotation)):
        frames = [objects[grid.index(part)] for part in line]
        sizes = [dict(zip(*np.unique(x[x > 0], return_counts=True), strict=True)) for x in frames]
        gapless &= all(max(own, default=0) == len(own) for own in sizes)
        for (before, was), (after, size) in pairwise(zip(frames, sizes, strict=True)):
            both = (before > 0) & (after > 0)
            pairs = overlaps(after[both], before[both])
            hops = [new != old for new, old, count in pairs if 2 * count > size[new]]
            steps.append(Hops(len(hops), sum(hops), len(was) != len(size)))
    return are_no_tracks(steps, gapless=gapless)


def link(annotation: Annotation) -> Annotation:
    """Decide all links anew, apart from those that the user has set. No pixel is added or dropped.

    A track keeps the id that most of it had, unless the ids were no tracks. It is accepted if any
    part of it was.
    """
    if not annotation.objects.labels:
        raise InputError("There are no objects to link.")
    if not can_link(annotation):
        raise InputError("Only objects in a time series can be linked, and all must be in view.")
    old, before = annotation.objects, annotation.objects.labels.read()
    corrected = (old.accepted.read() > 0) & (old.imported.read() == 0)
    free = {n: row._replace(class_id=0) if row.is_example else row for n, row in old.rows.items()}
    tracks, afresh = linked(annotation, before, free, corrected), ids_hop(annotation, before)
    start = 1 if afresh and not (old.former or old.rejected) else old.next_id
    ids, rows, used = np.zeros(len(tracks.classes), np.uint64), dict[int, Row](), set[int]()
    for track, number, _ in overlaps(tracks.labels[before > 0], before[before > 0]):
        if not (afresh or ids[track] or number in used):
            ids[track] = number
            used.add(number)
        own = rows.get(track, Row(int(tracks.classes[track])))
        if (row := old.rows[number]).status == Status.ACCEPTED and not own.is_example:
            own = row._replace(parent=0)
        rows[track] = own
    ids[1:][ids[1:] == 0] = start + np.arange(np.count_nonzero(ids[1:] == 0), dtype=np.uint64)
    assert tracks.predecessors is not None
    mothers = ids[tracks.predecessors].tolist()
    table = {int(ids[n]): row._replace(predecessor=mothers[n]) for n, row in rows.items()}
    labels = ids.astype(np.min_scalar_type(ids.max()))[tracks.labels]
    return with_object_set(annotation, old.changed(table, labels=old.labels.write(labels)))


def can_link(annotation: Annotation) -> bool:
    labels, timed = annotation.objects.labels, time_axis(annotation) is not None
    return timed and bool(labels) and not annotation.step.keeps_ids and labels == labels.cropped()


def _read(array: Array, grid: Grid, line: list[Grid]) -> Array:
    return np.array([array[grid.index(part)].reshape(part.space_shape) for part in line])


def _write(array: Array, grid: Grid, line: list[Grid], frames: Array) -> None:
    for part, frame in zip(line, frames, strict=True):
        array[grid.index(part)] = frame.reshape(part.shape)
