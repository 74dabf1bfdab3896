"""A keyframe is a marked frame. This records how far its marks have been propagated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.marks import Marked
from napari_egsis.engine.tracking.shapes import ShapeIndex
from napari_egsis.engine.tracking.state import FrameState
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack, TrackName

Key = tuple[int, bytes]
"""A keyframe's index, and the digest of its marks."""


@dataclass(frozen=True, eq=False)
class Front:
    """A frame that the propagation of a keyframe has reached."""

    state: FrameState
    moving: tuple[OutlineTrack, ...]
    """The tracks that continue from this frame."""
    replaced: frozenset[TrackName]
    """The objects whose earlier tracks are replaced beyond this frame."""


@dataclass(eq=False)
class Keyframe:
    """A marked frame, and the changes that its marks have made to the states `before` them."""

    time: int
    marked: Marked
    before: Mapping[int, FrameState]
    complete: bool
    """Whether the marks segment the frame by themselves, and are not just a correction."""
    key: Key
    strokes: dict[TrackName, Array] = field(default_factory=dict)
    """The flat indices of each object's seeds."""
    fronts: dict[int, Front] = field(default_factory=dict)
    finished: bool = False

    @cached_property
    def index(self) -> ShapeIndex:
        """The shapes of the tracks that start from this frame."""
        return ShapeIndex(one.shape for one in self.fronts[self.time].moving)

    def region_seeds(self) -> Array:
        """The seeds without those of the tracked objects."""
        seeds = self.marked.seeds.copy()
        for pixels in self.strokes.values():
            seeds.flat[pixels] = 0
        return seeds


def stays_unchanged(track: OutlineTrack, time: int, keyframe: Keyframe) -> bool:
    """Whether an earlier track stays unchanged from this frame on, going back from a keyframe.

    An erased track does. One that was lost, or has another name now, went wrong where it was least
    certain. One that was only redrawn stays unchanged from half way at the latest.
    """
    fresh = keyframe.fronts[keyframe.time].moving
    trajectory = {
        when: own
        for when, state in keyframe.before.items()
        if (own := state.named.get(track.name)) and (when - own.since) * (keyframe.time - when) >= 0
    }
    last = trajectory.get(keyframe.time)
    successors = (
        [fresh[n].name for n in keyframe.index.covering(last.shape)] if last and last.seen else []
    )
    if not (successors or track.name in keyframe.strokes) or time == track.since:
        return True
    if not track.seen:
        return False
    worst = max(trajectory, key=lambda when: trajectory[when].uncertainty, default=keyframe.time)
    reach = abs(keyframe.time - worst)
    if track.name in successors:
        reach = abs(keyframe.time - track.since) // 2
    return abs(keyframe.time - time) > reach
