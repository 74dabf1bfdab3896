"""A result while a run is writing it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.streaming import hand_over
from napari_egsis.plugin.segment.request import Request
from napari_egsis.project.annotation import Result
from napari_egsis.project.marks import key_of
from napari_egsis.project.raster import Raster

Stamp = tuple[str, str]
_DOUBTFUL = 5
"""So many of the least certain slices or frames are named."""


class Draft:
    def __init__(
        self, request: Request, largest: int, answer: Callable[[Result], Any], progress: Progress
    ) -> None:
        """`largest` is the highest class, and `answer` makes what the window takes of a result."""
        self._request, self._grid = request, request.annotation.grid
        self._answer, self._progress = answer, progress
        self._labels = request.result.labels.read(room=largest)
        self._solved, self._written = dict(request.result.solved), False
        self.doubts: dict[Grid, float] = {}
        """Of slices and frames."""
        self.tracks: Raster | None = None

    def clear(self) -> None:
        self._labels[...], self._solved, self._written = 0, {}, True

    def is_due(self, part: Grid, stamp: Stamp, *, solvable: bool) -> bool:
        if self._solved.get(key_of(part)) not in (stamp, (stamp[0], "")):
            return solvable or bool(self._labels[self._grid.index(part)].any())
        self.stamp(part, stamp)
        return self._request.afresh and solvable

    def open(self, parts: Iterable[Grid]) -> None:
        """They show their old labels, and count as outdated, until they are stamped."""
        self._solved |= {key_of(part): ("", "") for part in parts}

    def write(self, part: Grid, labels: Array) -> None:
        self._labels[self._grid.index(part)] = labels.reshape(part.shape)
        self._written = True

    def erase(self, part: Grid) -> None:
        self._labels[self._grid.index(part)], self._written = 0, True
        self._solved.pop(key_of(part), None)

    def stamp(self, part: Grid, stamp: Stamp) -> None:
        self._solved[key_of(part)] = stamp

    def show(self, *, without_sam: bool = False) -> None:
        """Hand it to the window. A newer request ends the run here."""
        settings = self._request.source.settings
        settings = replace(settings, prior="none") if without_sam else settings
        doubtful = self._request.result.doubtful
        hand_over(
            self._progress,
            lambda: self._answer(replace(self.result(), settings=settings, doubtful=doubtful)),
            surely=without_sam,
        )

    def result(self) -> Result:
        old, solved = self._request.result, dict(self._solved)
        if not self._written:
            return replace(old, solved=solved)
        doubts = self.doubts
        ranked = sorted(filter(doubts.get, doubts), key=doubts.__getitem__, reverse=True)
        return Result(
            Raster.of(self._labels),
            solved,
            self._request.source.settings,
            former=old.cleared().former,
            doubtful=tuple(
                {a: part.window[a][0] for a in sorted(part.fixed - self._grid.fixed)}
                for part in ranked[:_DOUBTFUL]
            ),
            tracks=self.tracks,
        )
