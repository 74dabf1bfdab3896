"""The worker's side of the Segment dock: from a frozen request to labels. It touches no layer."""

import math
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from napari_egsis.core.grid import Grid
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.prepared import Prepared, preparation
from napari_egsis.plugin.jobs.compiling import COMPILING, ensure_compiled
from napari_egsis.plugin.segment.overlays import Drawn, draw
from napari_egsis.plugin.segment.request import Request, Source
from napari_egsis.plugin.segment.spreading.draft import Draft
from napari_egsis.plugin.segment.spreading.series import Series
from napari_egsis.plugin.segment.spreading.solving import solve_visibly, write_solution
from napari_egsis.project.annotation import Result
from napari_egsis.project.marks import Marks, checksums, is_series, own_marks, solved_axes

_CACHED_PIXELS = 2**23
_CACHED_PARTS = 8


@dataclass
class Answer:
    result: Result
    ids: frozenset[int]
    """The classes that are marked."""
    solvable: bool
    outdated: bool = False
    overlays: Drawn = field(default_factory=dict)
    prepared: bool = False
    """Whether the part on screen is ready for the next stroke."""
    model: Model | None = None
    warning: str = ""
    """Why the classifier's result on screen may be wrong."""
    stray: bool = False
    bounded: bool = False
    """Both as in the `Marks` of the part on screen."""


class Solver:
    def __init__(self) -> None:
        self._cache: OrderedDict[Hashable, Prepared] = OrderedDict()
        self._series: Series | None = None

    def prepare(self, source: Source, part: Grid, progress: Progress, pixels: str = "") -> Prepared:
        ensure_compiled(source.settings, progress)
        key = _key(source, part, pixels or source.checksum(part))
        if key not in self._cache:
            count = math.prod(part.shape)
            while self._cache and len(self._cache) >= min(_CACHED_PARTS, _CACHED_PIXELS // count):
                self._cache.popitem(last=False)
            progress("Reading the image", 0.0)
            image = source.read(part)
            layout = find_layout(image, 0, source.spacing, None)
            self._cache[key] = Prepared(
                image, layout, source.settings, progress, follows_boxes=True
            )
        self._cache.move_to_end(key)
        return self._cache[key]

    def anticipate(self, source: Source, part: Grid, index: int, progress: Progress) -> None:
        """Start SAM's embedding of a plane, or of a volume's slice."""
        self.prepare(source, part, progress).anticipate(index)

    def answer(self, request: Request, progress: Progress) -> Answer:
        annotation, present = request.annotation, request.present
        marks = own_marks(annotation, request.parts)
        ids = frozenset().union(*(own.ids for own in marks.values()))
        answer = Answer(request.result, ids, any(own.solvable for own in marks.values()))
        answer.stray, answer.bounded = marks[present].stray, marks[present].bounded
        draft = Draft(request, max(ids, default=0), lambda r: replace(answer, result=r), progress)
        if solved_axes(annotation) not in (None, present.space):
            answer.outdated = not request.solve
            if request.solve:  # Planes or volumes of another kind cannot be updated one by one.
                draft.clear()
        stamps = {
            part: (checksum, request.source.checksum(part))
            for part, checksum in checksums(annotation, marks).items()
        }
        series = answer.solvable and is_series(annotation, marks)
        due = [p for p in marks if draft.is_due(p, stamps[p], solvable=series or marks[p].solvable)]
        answer.outdated |= bool(due) and not request.solve

        def solve(part: Grid, own: Marks, report: Progress) -> Any:
            prepared = self.prepare(request.source, part, report, stamps[part][1])
            return solve_visibly(prepared, part, own, request.source.settings, draft, report)

        solution, due = None, due if request.solve else []
        draft.open(due)
        if due and series:
            self._series = Series.reused(self._series, request, stamps)
            self._series.follow(marks, stamps, solve, draft, progress)
        for n, part in enumerate(() if series else due):
            if not marks[part].solvable:
                draft.erase(part)
                continue
            found = solve(part, marks[part], by_plane(progress, n, len(due)))
            write_solution(draft, part, found, marks[part], request.source.settings)
            draft.stamp(part, stamps[part])
            solution = found if part == present else solution
            if part != due[-1]:
                draft.show()
        if request.overlays:
            own, settings = marks[present], request.source.settings
            prepared = self.prepare(request.source, present, progress, stamps[present][1])
            if not solution and own.solvable and not answer.outdated:
                solution = prepared.solve(own.seeds, own.box, progress, settings)
            answer.overlays = draw(request.overlays, prepared, solution, present)
        prepared_now = _key(request.source, present, stamps[present][1]) in self._cache
        return replace(answer, result=draft.result(), prepared=prepared_now)


def _key(source: Source, part: Grid, pixels: str) -> Hashable:
    return source.revision, pixels, part, preparation(source.settings)


def by_plane(progress: Progress, n: int, count: int) -> Progress:
    if count == 1:
        return progress
    return lambda stage, _: progress(
        stage if stage == COMPILING else f"Plane {n + 1} of {count}", n / count
    )
