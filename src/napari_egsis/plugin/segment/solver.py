"""The worker's side of the Segment dock: from a frozen request to labels. It touches no layer."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from skimage.measure import label

from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.prepared import Prepared, preparation
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.compiling import COMPILING, ensure_compiled
from napari_egsis.plugin.segment.overlays import Drawn, draw
from napari_egsis.plugin.segment.request import Request, Source
from napari_egsis.project.annotation import Result
from napari_egsis.project.grid import Grid
from napari_egsis.project.marks import Marks, key_of, marks_of, solved_axes
from napari_egsis.project.raster import Raster
from napari_egsis.settings import Settings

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
    doubts: Mapping[Grid, float] = field(default_factory=dict)
    """How uncertain each slice or frame is that an object was followed into."""


class Solver:
    def __init__(self) -> None:
        self._cache: OrderedDict[Hashable, Prepared] = OrderedDict()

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
            self._cache[key] = Prepared(image, layout, source.settings, progress)
        self._cache.move_to_end(key)
        return self._cache[key]

    def get_ready(self, source: Source, part: Grid, progress: Progress) -> None:
        self.prepare(source, part, progress)

    def answer(self, request: Request, progress: Progress) -> Answer:
        source, grid, settings = request.source, request.annotation.grid, request.source.settings
        marks = marks_of(request.annotation, request.parts)
        ids = frozenset().union(*(own.ids for own in marks.values()))
        answer = Answer(request.result, ids, any(own.solvable for own in marks.values()))
        labels = request.result.labels.read(room=max(ids, default=0))
        solved, written = dict(request.result.solved), False
        if solved_axes(request.annotation) not in (None, request.present.space):
            answer.outdated = not request.solve
            if request.solve:  # Planes or volumes of another kind cannot be updated one by one.
                labels[...], solved, written = 0, {}, True
        for n, (part, own) in enumerate(marks.items()):
            report = by_plane(progress, n, len(marks))
            key, pixels, area = key_of(part), source.checksum(part), labels[grid.index(part)]
            stamp = own.checksum(settings), pixels
            if solved.get(key) in (stamp, (stamp[0], "")):
                solved[key], due = stamp, request.afresh and own.solvable
            else:
                due = own.solvable or bool(area.any())
            answer.outdated |= due and not request.solve
            due &= request.solve
            wanted = request.overlays if part == request.present else frozenset()
            solution = None
            if wanted or (due and own.solvable):
                prepared = self.prepare(source, part, report, pixels)
                if own.solvable and not answer.outdated:
                    solution = prepared.solve(own.seeds, own.box, report, settings)
                answer.overlays |= draw(wanted, prepared, solution, part) if wanted else {}
            if due:
                found = _without_kept(solution.labels, own, settings) if solution else None
                area[...] = 0 if found is None else found.reshape(part.shape)
                solved[key], written = stamp, True
                if not own.solvable:
                    del solved[key]
            if part == request.present:
                answer.prepared = _key(source, part, pixels) in self._cache
        if written:
            answer.result = Result(
                Raster.of(labels), solved, settings, former=request.result.cleared().former
            )
        else:
            answer.result = replace(request.result, solved=solved)
        return answer


def _key(source: Source, part: Grid, pixels: str) -> Hashable:
    return source.revision, pixels, part, preparation(source.settings)


def by_plane(progress: Progress, n: int, count: int) -> Progress:
    if count == 1:
        return progress
    return lambda stage, _: progress(
        stage if stage == COMPILING else f"Plane {n + 1} of {count}", n / count
    )


def _without_kept(labels: Array, marks: Marks, settings: Settings) -> Array:
    """Kept objects become background, and so does what was reached only through them.

    They are not made background seeds, since the next object often looks the same.
    """
    if marks.kept is None or not (marks.kept & (labels != BACKGROUND)).any():
        return labels
    labels = np.where(marks.kept, BACKGROUND, labels)
    if settings.reach == "local" and marks.box is None:
        pieces = label(labels, background=BACKGROUND)
        labels[~np.isin(pieces, pieces[marks.seeds > 0])] = BACKGROUND
    return labels
