"""Check a division against the frames around it, by following the cells through them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.stepping.advancing import advance
from napari_egsis.engine.tracking.stepping.blobs import are_two, is_one, lobes
from napari_egsis.engine.tracking.stepping.division import Split, has_changed, split_of
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack

_AFTER, _BEFORE = 3, 8
"""The daughters are followed through this many further frames, and their mother through so many."""
SPAN = _BEFORE + 2 * _AFTER + 1
"""The number of frames that a check may read."""
_APART, _FAR_APART = 0.8, 1.1
"""Daughters get this far apart, in sums of their radii. The halves of a disc are at 0.6.

They must be far apart if the time-lapse ends before they can be checked.
"""
_WHOLE = 0.7
"""An outline with less than this share of a lobed mother's light has slipped to one lobe."""


@dataclass(frozen=True, eq=False)
class Witness:
    frame: Callable[[int], FrameImage]
    length: int
    tick: Callable[[], None]

    def confirms(self, split: Split, radius: float, last: int, first: int) -> bool:
        """Whether the mother was one cell up to her `last` frame, and the daughters stay two."""
        later = self._as_two(split.daughters, radius, first, 1)
        if not (later and (mother := self._as_one(split.mother, radius, last))):
            return False
        # The patches of one cell stay within it, and it keeps an outline without a waist.
        when, pair = later
        apart = pair[0].centre - pair[1].centre
        if apart @ apart < 2 * np.std(np.argwhere(mother.mask) * mother.spacing @ apart):
            return False
        *_, (_, tracks, _) = self._followed([split.mother], radius, range(last, when + 1))
        whole = [one.shape for one in tracks if one.seen and len(lobes(one.shape)) == 1]
        return not (whole and all(map(whole[0].covers, pair)))

    def _as_two(
        self, pair: Sequence[ObjectMask], radius: float, time: int, step: int
    ) -> tuple[int, Sequence[ObjectMask]] | None:
        """A further frame, and two cells in it. It is None for the pieces of a briefly cut cell."""
        times = range(time, self.length if step > 0 else -1, step)[: _AFTER + 1]
        when = time
        for now, tracks, _ in self._followed(pair, radius, times):
            if len(seen := [one.shape for one in tracks if one.seen]) == 2:
                when, pair = now, seen
        if when not in times[min(_AFTER, len(times)) - 1 :] or not are_two(self.frame(when), pair):
            return None
        gap = np.linalg.norm(pair[0].centre - pair[1].centre) / (pair[0].radius + pair[1].radius)
        return (when, pair) if gap > (_APART if len(times) >= _AFTER else _FAR_APART) else None

    def _as_one(self, mother: ObjectMask, radius: float, time: int) -> ObjectMask | None:
        """The mother when she was last a single blob. It is None if she is two cells that met."""
        singles, old, first = list[ObjectMask | None](), None, 0.0
        for now, tracks, drift in self._followed([mother], radius, range(time, -1, -1)[:_BEFORE]):
            frame, new = self.frame(now), tracks[0] if tracks else None
            if old and has_changed(old, new):
                parts = split_of(old, new, self.frame(now + 1), frame, drift, forward=True)
                if parts and self._as_two(parts.daughters, radius, now, -1):
                    return None
            if not (new and new.seen):
                break
            old, light = new, new.outline.light if new.outline else 0.0
            first = first or light
            whole = all(singles) or light >= _WHOLE * first
            singles.append(new.shape if whole and is_one(frame, new.shape) else None)
        if len(singles) == 1:
            return singles[0]
        return next((one for one, earlier in pairwise(singles) if one and earlier), None)

    def _followed(
        self, shapes: Sequence[ObjectMask], radius: float, times: range
    ) -> Iterator[tuple[int, list[OutlineTrack], Array]]:
        """Yield each frame's index, the tracks of the shapes in it, and the stage's drift."""
        frame = self.frame(times[0])
        tracks = [
            OutlineTrack.of((n,), own, 0, frame, [one for one in shapes if one is not own], radius)
            for n, own in enumerate(shapes)
        ]
        yield times[0], tracks, 0 * frame.spacing
        for time in times[1:]:
            before, frame = frame, self.frame(time)
            tracks, drift = advance(tracks, before, frame, ShapeIndex(), self.tick)
            yield time, tracks, drift
