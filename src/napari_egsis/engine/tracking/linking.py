"""Give the objects that were found in each frame ids that last from frame to frame."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.tracking.motion import PATIENCE, Motion, assign, jolt, overview
from napari_egsis.engine.tracking.shapes import Shape, shapes_of

_ROOM = 0.35
"""An object is in another's blob only if that has this share of its size to spare."""
_SWELLING = 0.15
"""So much may a blob grow from one frame to the next without holding another object."""
_SETTLED = 2
"""An object that came later than the first frame may be a fragment, until it is of this age."""
_HIDDEN = 8
"""For so many frames, an object may be missed while another covers its expected place."""
_FITS = 4


@dataclass(frozen=True, eq=False)
class _Track:
    id: int
    kind: int
    shape: Shape
    """As it was when it was last alone."""
    motion: Motion
    founder: bool

    @property
    def settled(self) -> bool:
        return self.founder or self.motion.age >= _SETTLED

    @property
    def placed(self) -> Shape:
        return self.shape.moved(self.motion.place - self.shape.centre)


class Linker:
    """It takes the frames in their order. Ids count from 1, and none is given twice."""

    def __init__(self, spacing: Sequence[float] | None) -> None:
        self._steps = spacing
        self._tracks: list[_Track] = []
        self._before: Array | None = None
        self.classes: list[int] = [0]
        """Of each id. An object keeps its class, so one that changes it gets a new id."""

    def link(
        self, objects: Array, classes: Array | None = None, firm: Collection[int] = ()
    ) -> Array:
        """The next frame's `objects`, which count from 1, under their lasting ids as uint32.

        `classes` has an entry for each label, from 0. A blob in which several known objects have
        met is parted between them, unless it is `firm`. No pixel is added or dropped.
        """
        steps = np.array(checked_spacing(self._steps, objects.ndim))
        spacing = steps / steps.min()
        blobs, view = shapes_of(objects, spacing), overview(objects > 0)
        kinds = {n: 1 if classes is None else int(classes[n]) for n in blobs}
        shift, first = np.zeros(objects.ndim), self._before is None
        if self._before is not None:
            motions = [track.motion for track in self._tracks]
            shift = jolt(self._before, view, objects.shape, spacing, motions)
        tracks = [replace(one, motion=one.motion.ahead(shift)) for one in self._tracks]
        members = _matched(tracks, blobs, kinds)
        lost = _joined(tracks, members, objects, blobs, kinds, firm)
        linked, self._tracks, self._before = np.zeros(objects.shape, np.uint32), [], view
        for number, blob in blobs.items():
            if own := members.get(number):
                found = _parted(blob, own) if len(own) > 1 else [(_seen(own[0], blob), blob)]
                lost += [one for one in own if all(one.id != other.id for other, _ in found)]
            else:
                motion = Motion.at(blob.centre, blob.radius, np.log(blob.size))
                found = [(_Track(len(self.classes), kinds[number], blob, motion, first), blob)]
                self.classes.append(kinds[number])
            for track, shape in found:
                shape.paint(linked, track.id)
                self._tracks.append(track)
        for track in lost:
            covered = 2 * np.count_nonzero(track.placed.under(objects)) > track.shape.size
            inside = track.motion.is_within(np.array(objects.shape) * spacing)
            if inside and track.motion.missed < (_HIDDEN if covered else PATIENCE):
                self._tracks.append(replace(track, motion=track.motion.unseen()))
        return linked


def _seen(track: _Track, blob: Shape) -> _Track:
    motion = track.motion.seen(blob.centre, blob.radius, np.log(blob.size))
    return replace(track, shape=blob, motion=motion)


def _matched(
    tracks: list[_Track], blobs: dict[int, Shape], kinds: dict[int, int]
) -> dict[int, list[_Track]]:
    """One to one, within each class."""
    members = {}
    for kind in set(kinds.values()):
        own = [track for track in tracks if track.kind == kind]
        numbers = [number for number in blobs if kinds[number] == kind]
        places = np.array([blobs[number].centre for number in numbers])
        sizes = np.log([blobs[number].size for number in numbers])
        for row, (column, _) in assign([one.motion for one in own], places, sizes).items():
            members[numbers[column]] = [own[row]]
    return members


def _joined(
    tracks: list[_Track],
    members: dict[int, list[_Track]],
    objects: Array,
    blobs: dict[int, Shape],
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
            if kinds[number] != track.kind or not track.settled:
                continue
            if own and not own[0].settled and not track.motion.missed:
                if track.placed.iou(blobs[number]) > own[0].placed.iou(
                    blobs[number]
                ) or track.placed.covers(own[0].placed):
                    members[number] = [track]  # Its fragment has rejoined it.
                    break
            elif room and not (own and number in firm):
                members[number] = [*own, track]
                break
        else:
            lost.append(track)
    return lost


def _parted(blob: Shape, tracks: list[_Track]) -> list[tuple[_Track, Shape]]:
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
        found.append((replace(track, motion=motion), Shape.of(mask, window.starts, spacing)))
    return found
