"""A keyframe is a marked frame. This records how far its marks have been propagated."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.marks import Marked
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
        for own in state.tracks
        if own.name == track.name and (when - own.since) * (keyframe.time - when) >= 0
    }
    last = trajectory.get(keyframe.time)
    successors = [one.name for one in fresh if last and last.seen and one.shape.covers(last.shape)]
    if not (successors or any(one.name == track.name for one in fresh)) or time == track.since:
        return True
    if not track.seen:
        return False
    worst = max(trajectory, key=lambda when: trajectory[when].uncertainty, default=keyframe.time)
    reach = abs(keyframe.time - worst)
    if track.name in successors:
        reach = abs(keyframe.time - track.since) // 2
    return abs(keyframe.time - time) > reach
