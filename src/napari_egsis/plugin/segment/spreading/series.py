"""Follow outlines through the frames of a series, as the command does."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.following import Follower, Marked, Place
from napari_egsis.plugin.segment.request import Request
from napari_egsis.plugin.segment.spreading.draft import Draft, Stamp
from napari_egsis.plugin.segment.spreading.solving import without_kept
from napari_egsis.project.marks import Marks
from napari_egsis.project.objects.tracks import tracks_of
from napari_egsis.project.raster import Raster

Solve = Callable[[Grid, Marks, Progress], Any]


class Series:
    """It lasts from stroke to stroke, so that a correction costs only what it changes."""

    def __init__(self, request: Request, key: Hashable) -> None:
        source, grid = request.source, request.annotation.grid
        shape = [stop - start for a, (start, stop) in enumerate(grid.window) if _held(request, a)]
        self._key, self._settings, self._grid = key, source.settings, grid
        self._parts = dict(zip(np.ndindex(*shape), request.parts, strict=True))
        self._follower = Follower(
            shape,
            lambda place: source.read(self._parts[place]),
            self._outline,
            source.spacing,
            source.settings,
        )
        self._outlines: dict[Place, tuple[str, Raster]] = {}
        self._run: tuple[Mapping[Grid, Marks], Solve, Progress] | None = None

    @classmethod
    def reused(cls, last: Self | None, request: Request, stamps: Mapping[Grid, Stamp]) -> Self:
        pixels = tuple((part, stamp[1]) for part, stamp in stamps.items())
        key = request.source, pixels, request.annotation.objects
        return last if last and last._key == key else cls(request, key)

    def follow(
        self,
        marks: Mapping[Grid, Marks],
        stamps: Mapping[Grid, Stamp],
        solve: Solve,
        draft: Draft,
        progress: Progress,
    ) -> None:
        """A later step may revise any frame, so none is stamped before the end."""
        marked = {
            place: Marked(marks[part].seeds, marks[part].box)
            for place, part in self._parts.items()
            if marks[part].ids or marks[part].box is not None
        }
        share, objects = 0.0, {}

        def tick(stage: str, done: float) -> None:
            nonlocal share
            progress(stage, share := done)

        draft.open(marks)
        self._run = marks, solve, lambda stage, _: progress(stage, share)
        try:
            for step in self._follower.follow(marked, tick):
                part = self._parts[step.place]
                kept = marks[part].kept
                labels = step.labels if kept is None else np.where(kept, BACKGROUND, step.labels)
                draft.write(part, labels)
                draft.doubts[part], objects[part] = step.doubt, step.objects
                draft.show()
        finally:
            self._run = None
        draft.tracks = tracks_of(self._grid, objects)
        for part, stamp in stamps.items():
            draft.stamp(part, stamp)

    def _outline(self, place: Place, seeds: Array, box: Array | None) -> Array:
        assert self._run
        (marks, solve, progress), part = self._run, self._parts[place]
        given = replace(marks[part], seeds=seeds, box=box)
        checksum, known = given.checksum(self._settings), self._outlines.get(place)
        if known and known[0] == checksum:
            return known[1].read()
        labels = without_kept(solve(part, given, progress).labels, given, self._settings)
        self._outlines[place] = checksum, Raster.of(labels)
        return labels


def _held(request: Request, axis: int) -> bool:
    return axis in request.annotation.grid.space and axis not in request.present.space
