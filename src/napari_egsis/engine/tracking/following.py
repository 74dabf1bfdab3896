"""Follow the objects that are outlined on some frames through all the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.tracking.marks import Marked
from napari_egsis.engine.tracking.series import SeriesFollower
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.branching import Division
from napari_egsis.engine.tracking.stepping.tracks import TrackName
from napari_egsis.settings import Settings

__all__ = ["Follower", "FrameResult", "Marked", "Place"]

Place = tuple[int, ...]
"""A frame's index along the axes that are not segmented together."""
_Marks = Mapping[Place, Marked]


@dataclass(frozen=True, eq=False)
class FrameResult:
    place: Place
    labels: Array
    """The class id of each pixel."""
    uncertainty: float = 0.0
    """The frame's uncertainty, from 0 to 1. It is 1 where an object was lost."""
    objects: Mapping[TrackName, ObjectMask] = field(default_factory=dict)
    divisions: tuple[Division, ...] = ()


class Follower:
    """Follows objects along the first axis of `shape`, and caches its work for corrections.

    `read` gives a frame as (channel, ...), and `solve` its class ids for seeds and a box.
    """

    def __init__(
        self,
        shape: Sequence[int],
        read: Callable[[Place], Array],
        solve: Callable[[Place, Array, Array | None], Array],
        spacing: Sequence[float] | None,
        settings: Settings,
    ) -> None:
        self._shape, self._read, self._solve = tuple(shape), read, solve
        self._spacing, self._settings = spacing, settings
        self._series: dict[Place, SeriesFollower] = {}

    def follow(self, marks: _Marks, progress: Progress = silent) -> Iterator[FrameResult]:
        """Yield every frame, changed ones first. If a frame comes twice, the last result counts."""
        enough = [place for place in sorted(marks) if marks[place].suffices(self._settings)]
        places, done = list(np.ndindex(self._shape)), set[Place]()

        def tick() -> None:
            number = min(len(done) + 1, len(places))
            progress(f"Frame {number} of {len(places)}", len(done) / len(places))

        for rest in np.ndindex(self._shape[1:]):
            line = [(t, *rest) for t in range(self._shape[0])]
            own = {place[0]: marks[place] for place in line if place in marks}
            # Tracking needs some frames with enough marks, and some without.
            if self._settings.method != "thesis" and 0 < len({*line} & {*enough}) < len(line):
                steps = self._followed(rest, own, tick)
            else:
                steps = self._from_nearest(line, marks, enough or sorted(marks), tick)
            for step in steps:
                done.add(step.place)
                yield step

    def _followed(
        self, rest: Place, marks: dict[int, Marked], tick: Callable[[], None]
    ) -> Iterator[FrameResult]:
        if rest not in self._series:
            steps = np.array(checked_spacing(self._spacing, next(iter(marks.values())).seeds.ndim))
            self._series[rest] = SeriesFollower(
                self._shape[0],
                lambda t: self._read((t, *rest)),
                lambda t, marked: self._solve((t, *rest), marked.seeds, marked.box),
                steps / steps.min(),
                self._settings,
            )
        for state in self._series[rest].follow(marks, tick):
            objects = {track.name: track.shape for track in state.seen}
            place = state.time, *rest
            yield FrameResult(place, state.labels(), state.uncertainty, objects, state.divisions)

    def _from_nearest(
        self, line: list[Place], marks: _Marks, enough: list[Place], tick: Callable[[], None]
    ) -> Iterator[FrameResult]:
        """Segment each frame with the nearest marks. If those are too few, `solve` says so."""
        for place in line:
            tick()
            nearest = marks[enough[np.abs(np.subtract(enough, place)).sum(axis=1).argmin()]]
            own = marks.get(place, nearest).seeds
            seeds = np.where(own > 0, own, nearest.seeds)
            yield FrameResult(place, self._solve(place, seeds, nearest.box))
