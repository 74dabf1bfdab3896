"""Cut the followed lines of cells into tracks at their divisions, and label them."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.motion import PATIENCE
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.branching import Division
from napari_egsis.engine.tracking.stepping.tracks import TrackName, marked_on

MOTHER = 2**20
"""A track's label is its number, plus its mother's number times this. Projects store the labels."""
_Track = tuple[TrackName, int]
"""A line's name, and how many of its divisions come before the track."""
Followed = tuple[Mapping[TrackName, ObjectMask], Iterable[Division]]
"""A frame's objects, and the divisions that were found on the way into it."""


def numbered(frames: Sequence[Followed], space: tuple[int, ...]) -> Array:
    """Label the followed objects of each frame. The marked tracks come first, from 1."""
    times: dict[TrackName, list[int]] = {}
    for time, (objects, _) in enumerate(frames):
        for name in objects:
            times.setdefault(name, []).append(time)
    cuts, mothers = _lineage({one for _, own in frames for one in own}, times)

    def track_at(name: TrackName, time: int) -> _Track:
        return name, bisect(cuts.get(name, ()), time)

    tracks = {track_at(name, time) for name, own in times.items() for time in own}
    marked = {track_at(name, when) for name in times if (when := marked_on(name)) is not None}
    order = sorted(tracks, key=lambda track: (track not in marked, track))
    numbers = {track: n for n, track in enumerate(order, 1)}
    codes = {
        one: n + MOTHER * numbers.get(mothers.get(one, ((), 0)), 0) for one, n in numbers.items()
    }
    dtype = np.min_scalar_type(max(codes.values(), default=0))
    labels = np.zeros((len(frames), *space), dtype)
    for time, (objects, _) in enumerate(frames):
        for name, shape in objects.items():
            shape.paint(labels[time], codes[track_at(name, time)])
    return labels


def _lineage(
    divisions: Iterable[Division], times: dict[TrackName, list[int]]
) -> tuple[dict[TrackName, list[int]], dict[_Track, _Track]]:
    """The frames at which each line is cut, and each daughter's mother.

    A correction may have removed a daughter, or have found her division again a frame away.
    """
    cuts: dict[TrackName, list[int]] = {}
    births = []
    for time, mother, daughter in sorted(divisions, key=lambda one: (one[1] == one[2], one)):
        if mother not in times or daughter not in times:
            continue
        first = time if daughter == mother else times[daughter][0]
        if abs(first - time) > PATIENCE or not any(
            0 < first - t <= PATIENCE for t in times[mother]
        ):
            continue
        own = cuts.setdefault(mother, [])
        if not (near := [cut for cut in own if abs(cut - first) <= PATIENCE]):
            own.append(first)
        if daughter != mother and (cut := min(near, default=first)) <= first:
            births.append((daughter, mother, cut))
    for (name, cut), count in Counter((name, cut) for _, name, cut in set(births)).items():
        if count == 1 and times[name][-1] < cut:  # The other daughter has been erased.
            cuts[name].remove(cut)
    births = [(daughter, name, cut) for daughter, name, cut in births if cut in cuts[name]]
    cuts = {name: sorted(own) for name, own in cuts.items()}
    mothers = {(name, n + 1): (name, n) for name, own in cuts.items() for n in range(len(own))}
    return cuts, mothers | {(one, 0): (name, cuts[name].index(cut)) for one, name, cut in births}
