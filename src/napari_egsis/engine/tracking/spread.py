"""A keyframe is a marked frame. This records how far its marks have been propagated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.marks import (
    Marked,
)
from napari_egsis.engine.tracking.state import State
from napari_egsis.engine.tracking.stepping.tracks import Name, Track

Key = tuple[int, bytes]
"""A keyframe's index, and the digest of its marks."""


@dataclass(frozen=True, eq=False)
class Front:
    """A frame that the propagation of a keyframe has reached."""

    state: State
    moving: tuple[Track, ...]
    """The tracks that continue from this frame."""
    replaced: frozenset[Name]
    """The objects whose earlier tracks are replaced beyond this frame."""


@dataclass(eq=False)
class Spread:
    """A marked frame, and the changes that its marks have made to the states `before` them."""

    time: int
    marked: Marked
    before: Mapping[int, State]
    complete: bool
    """Whether the marks segment the frame by themselves, and are not just a correction."""
    key: Key
    strokes: dict[Name, Array] = field(default_factory=dict)
    """The flat indices of each object's seeds."""
    fronts: dict[int, Front] = field(default_factory=dict)
    finished: bool = False

    def lent(self) -> Array:
        """The seeds without those of the tracked objects."""
        seeds = self.marked.seeds.copy()
        for pixels in self.strokes.values():
            seeds.flat[pixels] = 0
        return seeds


def holds(track: Track, time: int, spread: Spread) -> bool:
    """Whether an earlier track stays unchanged from this frame on, going back from a keyframe.

    An erased track does. One that was lost, or has another name now, went wrong where it was least
    certain. One that was only redrawn stays unchanged from half way at the latest.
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
