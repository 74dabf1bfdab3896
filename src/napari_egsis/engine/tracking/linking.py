"""Give the objects that were found in each frame ids that last from frame to frame."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.tracking.motion import (
    PATIENCE,
    UNMATCHED,
    Motion,
    assign,
    overview,
    stage_drifts,
)
from napari_egsis.engine.tracking.shapes import ObjectMask, shapes_of

_ROOM = 0.35
"""An object is in another's blob only if that has this share of its size to spare."""
_SWELLING = 0.15
"""So much may a blob grow from one frame to the next without holding another object."""
_SETTLED = 2
"""Until it is of this age, what has split off an object may be a mere fragment of it."""
_HIDDEN = 8
"""For so many frames, an object may be missed while another covers its expected place."""
_FITS = 4


@dataclass(frozen=True, eq=False)
class _Track:
    id: int
    kind: int
    shape: ObjectMask
    """As it was when it was last alone."""
    motion: Motion
    source: int = 0
    """The object that was expected where this one first appeared."""

    @property
    def fragment_of(self) -> int:
        return self.source if self.motion.age < _SETTLED else 0

    @cached_property
    def placed(self) -> ObjectMask:
        return self.shape.moved(self.motion.place - self.shape.centre)


class Linker:
    """It takes the frames in their order. Ids count from 1, and none is given twice."""

    def __init__(self, spacing: Sequence[float] | None) -> None:
        self._steps = spacing
        self._lines: dict[Hashable, tuple[list[_Track], Array]] = {}
        self.classes: list[int] = [0]
        """Of each id. An object keeps its class, so one that changes it gets a new id."""

    def link(
        self,
        objects: Array,
        classes: Array | None = None,
        dabs: Array | None = None,
        *,
        line: Hashable = (),
    ) -> Array:
        """The next frame's `objects`, which count from 1, under their lasting ids as uint32.

        `classes` has an entry for each label, from 0. A blob in which several known objects have
        met is split between them, unless the mask `dabs` marks it. No pixel is added or dropped.
        Each `line`, such as a plane of a stack, is a series of its own.
        """
        steps = np.array(checked_spacing(self._steps, objects.ndim))
        spacing = steps / steps.min()
        blobs, view = shapes_of(objects, spacing), overview(objects > 0)
        kinds = {n: 1 if classes is None else int(classes[n]) for n in blobs}
        firm = set() if dabs is None else set(np.unique(objects[dabs]).tolist())
        tracks, before = self._lines.get(line, ([], view))
        options = []
        for shift, cost in stage_drifts(
            before, view, objects.shape, spacing, [t.motion for t in tracks]
        ):
            moved = [replace(one, motion=one.motion.ahead(shift)) for one in tracks]
            members, total = _matched(moved, blobs, kinds)
            options.append((cost + total, moved, members))
        _, tracks, members = min(options, key=lambda option: option[0])
        lost = _joined(tracks, members, objects, blobs, kinds, firm)
        linked, going = np.zeros(objects.shape, np.uint32), []
        expected = np.zeros(objects.shape, np.uint32)
        for track in tracks:
            track.placed.paint(expected, track.id)
        for number, blob in blobs.items():
            if own := members.get(number):
                found = _split_between(blob, own) if len(own) > 1 else [(_seen(own[0], blob), blob)]
                lost += [one for one in own if all(one.id != other.id for other, _ in found)]
            else:
                motion = Motion.at(blob.centre, blob.radius, np.log(blob.size))
                ids, counts = np.unique(blob.under(expected), return_counts=True)
                source = int(ids[counts.argmax()])
                found = [(_Track(len(self.classes), kinds[number], blob, motion, source), blob)]
                self.classes.append(kinds[number])
            for track, shape in found:
                shape.paint(linked, track.id)
                going.append(track)
        for track in lost:
            covered = 2 * np.count_nonzero(track.placed.under(objects)) > track.shape.size
            inside = track.motion.is_within(np.array(objects.shape) * spacing)
            if inside and track.motion.missed < (_HIDDEN if covered else PATIENCE):
                going.append(replace(track, motion=track.motion.unseen()))
        self._lines[line] = going, view
        return linked


def _seen(track: _Track, blob: ObjectMask) -> _Track:
    motion = track.motion.seen(blob.centre, blob.radius, np.log(blob.size))
    return replace(track, shape=blob, motion=motion)


def _matched(
    tracks: list[_Track], blobs: dict[int, ObjectMask], kinds: dict[int, int]
) -> tuple[dict[int, list[_Track]], float]:
    """One to one, within each class, and the cost of that."""
    members, total = {}, UNMATCHED * len(tracks)
    for kind in set(kinds.values()):
        own = [track for track in tracks if track.kind == kind]
        numbers = [number for number in blobs if kinds[number] == kind]
        places = np.array([blobs[number].centre for number in numbers])
        sizes = np.log([blobs[number].size for number in numbers])
        for row, (column, cost) in assign([one.motion for one in own], places, sizes).items():
            members[numbers[column]] = [own[row]]
            total += cost - UNMATCHED
    return members, total


def _joined(
    tracks: list[_Track],
    members: dict[int, list[_Track]],
    objects: Array,
    blobs: dict[int, ObjectMask],
    kinds: dict[int, int],
    firm: Collection[int],
) -> list[_Track]:
    """Add the other tracks to the blobs that have room for them, and return those left over."""
    matched, lost = {own[0].id for own in members.values()}, []
    for track in sorted(tracks, key=lambda one: (one.motion.missed, -one.shape.size)):
        if track.id in matched:
            continue
        under = track.placed.under(objects)
        numbers, counts = np.unique(under[under > 0], return_counts=True)
        for number in numbers[np.argsort(-counts)][
            : np.sum(counts > track.shape.size / 4)
        ].tolist():
            own = members.get(number, [])
            taken, size = sum(np.exp(one.motion.look) for one in own), np.exp(track.motion.look)
            room = blobs[number].size - taken > max(_ROOM * size, _SWELLING * taken)
            if kinds[number] != track.kind:
                continue
            if own and own[0].fragment_of == track.id:
                members[number] = [track, *own[1:]]
                break
            whole = not any(one.fragment_of for one in (track, *own))
            if room and whole and not (own and number in firm):
                members[number] = [*own, track]
                break
        else:
            lost.append(track)
    return lost


def _split_between(blob: ObjectMask, tracks: list[_Track]) -> list[tuple[_Track, ObjectMask]]:
    """Fit the tracks' shapes into the blob. A pixel goes to the one that it is deepest in."""
    window, spacing = blob.window, blob.spacing
    places = (np.argwhere(blob.mask) + window.starts) * spacing
    centres = np.array([track.motion.place for track in tracks])
    sizes = np.array([track.shape.size for track in tracks])
    centres += blob.centre - sizes @ centres / sizes.sum()
    for _ in range(_FITS):
        shapes = [
            one.shape.moved(c - one.shape.centre) for one, c in zip(tracks, centres, strict=True)
        ]
        depths = np.array([shape.depth(window)[blob.mask] for shape in shapes])
        owners = depths.argmax(axis=0)
        for n in np.unique(owners):
            centres[n] = places[(owners == n) | (depths[n] > 0)].mean(axis=0)
    found = []
    for n in np.unique(owners):
        track, mask = tracks[n], blob.mask.copy()
        mask[blob.mask] = owners == n
        motion = track.motion.seen(centres[n], track.shape.radius, track.motion.look)
        found.append((replace(track, motion=motion), ObjectMask.of(mask, window.starts, spacing)))
    return found


def link_frames(
    frames: Iterable[tuple[Hashable, Detections]], spacing: Sequence[float] | None
) -> Iterator[Detections]:
    """Each frame's objects under labels that last, with the classes of all labels so far.

    A frame comes with the key of its series, since each plane of a stack is linked on its own.
    """
    linker = Linker(spacing)
    for line, found in frames:
        labels = linker.link(found.labels, found.classes, found.dabs, line=line)
        yield Detections(labels, np.array(linker.classes))
