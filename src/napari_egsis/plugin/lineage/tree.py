"""Lay out a lineage tree. Time runs across, and each track that does not divide has a row."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.workflows.paths import Paths

_UNITS = (("h", 3600.0), ("min", 60.0), ("s", 1.0))
_LEAST_SPAN = 5
"""Times are shown in the largest unit of which the time-lapse lasts so many."""


@dataclass(frozen=True, eq=False)
class Tree:
    """The arrays have an entry for each track, by ascending id, unless they say otherwise."""

    paths: Paths
    ids: Array
    rows: Array
    """A mother lies midway between her daughters."""
    firsts: Array
    lasts: Array
    mothers: Array
    """The index of each track's mother, or -1."""
    gaps: Array
    """For each gap in a track: the track's index, and the frames before and after the gap."""
    times: Array
    """The time of each frame of the labels, in `unit`."""
    unit: str

    @classmethod
    def of(cls, paths: Paths, start: int, seconds: Sequence[float | None]) -> Self:
        """`start` is the image's frame at which the labels begin, and `seconds` has their times."""
        frames = paths.frames
        ids, begins, tracks = np.unique(paths.ids, return_index=True, return_inverse=True)
        firsts, lasts = frames[begins], np.maximum.reduceat(frames, begins)
        index = {number: n for n, number in enumerate(ids.tolist())}
        mothers = [index.get(paths.mothers.get(number, 0), -1) for number in index]
        before = np.flatnonzero((np.diff(tracks) == 0) & (np.diff(frames) > 1))
        gaps = np.column_stack([tracks[before], frames[before], frames[before + 1]])
        rows = _rows(mothers, np.argsort(firsts, kind="stable").tolist())
        return cls(
            paths, ids, rows, firsts, lasts, np.array(mothers), gaps, *_times(start, seconds)
        )

    @property
    def height(self) -> int:
        return int(self.rows.max()) + 1

    def index(self, number: int) -> int:
        return int(np.searchsorted(self.ids, np.array(number, self.ids.dtype)))

    def at(self, row: float, time: float, reach: tuple[float, float]) -> int | None:
        """The index of the detection nearest to a place, within a `reach` in rows and in time."""
        ends = self.times[self.firsts], self.times[self.lasts]
        away = np.hypot((self.rows - row) / reach[0], (np.clip(time, *ends) - time) / reach[1])
        frame = int(np.abs(self.times - time).argmin())
        return self.paths.nearest(self.ids[away.argmin()], frame) if away.min() <= 1 else None

    def ticks(self, most: int) -> Array:
        """Round times, of which there are at most `most` and one more."""
        low, high = self.times[[0, -1]]
        least = max((high - low) / max(most, 1), 1.0 * (self.unit == "frame"))
        power = 10.0 ** math.floor(math.log10(least))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= least)
        return np.arange(math.ceil(low / step), math.floor(high / step + 1e-9) + 1) * step


def _rows(mothers: list[int], order: list[int]) -> Array:
    """Give each family a block of rows. No recursion is used, since a family may be deep."""
    daughters: dict[int, list[int]] = defaultdict(list)
    for track in order:
        daughters[mothers[track]].append(track)
    rows, walked, waiting, leaves = [0.0] * len(order), [], daughters[-1][::-1], 0
    while waiting:
        walked.append(track := waiting.pop())
        waiting += daughters[track][::-1]
        rows[track], leaves = leaves, leaves + (not daughters[track])
    for track in reversed(walked):
        if own := daughters[track]:
            rows[track] = (rows[own[0]] + rows[own[-1]]) / 2
    return np.array(rows, float)


def _times(start: int, seconds: Sequence[float | None]) -> tuple[Array, str]:
    times = np.array(seconds, float)
    if not (np.diff(times) > 0).all():
        return start + np.arange(len(times), dtype=float), "frame"
    span = times[-1] - times[0]
    unit, size = next((one for one in _UNITS if span >= _LEAST_SPAN * one[1]), _UNITS[-1])
    return times / size, unit
