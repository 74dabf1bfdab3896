"""How far the marks of one frame have spread, and how far they should."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.marks import (
    Marked,
)
from napari_egsis.engine.tracking.state import State
from napari_egsis.engine.tracking.stepping.tracks import Name, Track

Key = tuple[int, bytes]
"""A marked frame, and the digest of its marks."""


@dataclass(frozen=True, eq=False)
class Front:
    """A frame that a spread has reached."""

    state: State
    moving: tuple[Track, ...]
    """The objects that go on from it."""
    replaced: frozenset[Name]
    """Those whose earlier course does not hold beyond it."""


@dataclass(eq=False)
class Spread:
    """What the marks of one frame have done so far to the states `before` them."""

    time: int
    marked: Marked
    before: Mapping[int, State]
    complete: bool
    """Whether they stand alone, and are no mere correction."""
    key: Key
    strokes: dict[Name, Array] = field(default_factory=dict)
    """The flat pixels of each object's."""
    fronts: dict[int, Front] = field(default_factory=dict)
    finished: bool = False

    def lent(self) -> Array:
        """Its strokes, without those of its objects."""
        seeds = self.marked.seeds.copy()
        for pixels in self.strokes.values():
            seeds.flat[pixels] = 0
        return seeds


def holds(track: Track, time: int, spread: Spread) -> bool:
    """Whether an earlier course stays as it is from this frame on, going back from new marks.

    An erased one does. One that was lost, or has another name now, went wrong where it was least
    certain. One that is merely redrawn holds from half way at the latest.
    """
    fresh = spread.fronts[spread.time].moving
    course = {
        when: own
        for when, state in spread.before.items()
        for own in state.tracks
        if own.name == track.name and (when - own.since) * (spread.time - when) >= 0
    }
    last = course.get(spread.time)
    heirs = [one.name for one in fresh if last and last.seen and one.shape.covers(last.shape)]
    if not (heirs or any(one.name == track.name for one in fresh)) or time == track.since:
        return True
    if not track.seen:
        return False
    worst = max(course, key=lambda when: course[when].doubt, default=spread.time)
    reach = abs(spread.time - worst)
    if track.name in heirs:
        reach = abs(spread.time - track.since) // 2
    return abs(spread.time - time) > reach
