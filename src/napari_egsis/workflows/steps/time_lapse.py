"""Follow outlines through the frames of a series, as the command does."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.tracking.following import Follower, Marked, Place
from napari_egsis.project.annotation import Stamp
from napari_egsis.project.edits.linking import tracks_of
from napari_egsis.project.marks import Marks
from napari_egsis.workflows.draft import Draft
from napari_egsis.workflows.request import Request

Solve = Callable[[Grid, Marks, Progress], Any]


class TimeLapse:
    """The followed frames are kept, so that a correction costs only what it changes."""

    def __init__(self, request: Request, key: Hashable) -> None:
        image, settings, grid = request.image, request.settings, request.annotation.grid
        shape = [stop - start for a, (start, stop) in enumerate(grid.window) if _held(request, a)]
        self._key, self._settings, self._grid = key, settings, grid
        self._parts = dict(zip(np.ndindex(*shape), request.parts(), strict=True))
        self._follower = Follower(
            shape,
            lambda place: image.read(self._parts[place], settings.channels),
            self._outline,
            image.spacing(request.present),
            settings,
        )
        self._outlines: dict[Place, tuple[str, LabelStore]] = {}
        self._run: tuple[Mapping[Grid, Marks], Solve, Progress] | None = None

    @classmethod
    def reused(cls, last: Self | None, request: Request, stamps: Mapping[Grid, Stamp]) -> Self:
        pixels = tuple((part, stamp[1]) for part, stamp in stamps.items())
        key = request.image.revision, request.settings, pixels, request.annotation.objects.accepted
        return last if last and last._key == key else cls(request, key)

    def follow(
        self,
        marks: Mapping[Grid, Marks],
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

        self._run = marks, solve, lambda stage, _: progress(stage, share)
        try:
            for step in self._follower.follow(marked, tick):
                part = self._parts[step.place]
                kept = marks[part].kept
                labels = step.labels if kept is None else np.where(kept, BACKGROUND, step.labels)
                draft.write(part, labels)
                draft.uncertainty[part] = step.uncertainty
                objects[part] = step.objects, step.divisions
                draft.show()
        finally:
            self._run = None
        draft.tracks = tracks_of(self._grid, objects)
        for part in draft.stamps:
            draft.stamp(part)

    def _outline(self, place: Place, seeds: Array, box: Array | None) -> Array:
        assert self._run
        (marks, solve, progress), part = self._run, self._parts[place]
        boxed = (one for one in (marks[part], *marks.values()) if one.box is not None)
        given = replace(
            marks[part], seeds=seeds, box=box, box_class=next(boxed, marks[part]).box_class
        )
        checksum, known = given.checksum(self._settings), self._outlines.get(place)
        if known and known[0] == checksum:
            return known[1].read()
        labels = given.obeyed_by(solve(part, given, progress).labels, self._settings)
        self._outlines[place] = checksum, LabelStore.of(labels)
        return labels


def _held(request: Request, axis: int) -> bool:
    return axis in request.annotation.grid.space and axis not in request.present.space
