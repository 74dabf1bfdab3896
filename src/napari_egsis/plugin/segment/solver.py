"""The worker's side of the Segment dock: from a frozen request to labels. It touches no layer."""

import hashlib
import math
import zlib
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import BACKGROUND, read_seeds
from napari_egsis.engine.image.layout import check_size, find_layout
from napari_egsis.engine.prepared import Prepared, preparation
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.work.prompts import Prompts
from napari_egsis.plugin.segment.overlays import Drawn, draw
from napari_egsis.settings import Settings

_CACHED_PIXELS = 2**23
_CACHED_PARTS = 8


@dataclass(frozen=True)
class Source:
    arrays: tuple[Any, ...] = field(compare=False)
    revision: Hashable
    """Changes when the arrays are replaced."""
    spacing: tuple[float, ...]
    settings: Settings


@dataclass(frozen=True)
class Request:
    source: Source
    parts: list[Grid]
    present: Grid
    area: Grid
    """What `strokes` and `kept` cover."""
    strokes: Array
    kept: Array | None
    prompts: Prompts
    strokes_mark_box: bool
    overlays: frozenset[str]
    shown: Mapping[Grid, Hashable]
    """The fingerprint of what the result holds for each part."""
    as_saved: bool
    """The result is a file's, and nothing has changed since: only overlays are computed."""


@dataclass
class Answer:
    ids: set[int] = field(default_factory=set)
    """The classes that are marked."""
    solvable: bool = False
    labels: dict[Grid, Array | None] = field(default_factory=dict)
    """Of the parts that changed; None where the seeds no longer suffice."""
    fingerprints: dict[Grid, Hashable] = field(default_factory=dict)
    overlays: Drawn | None = None


@dataclass(frozen=True)
class _Marks:
    seeds: Array
    box: Array | None
    ids: set[int]

    @property
    def solvable(self) -> bool:
        return self.box is not None or len(self.ids) > 1


class Solver:
    def __init__(self) -> None:
        self._cache: OrderedDict[Hashable, Prepared] = OrderedDict()

    def prepare(self, source: Source, part: Grid, progress: Progress) -> Prepared:
        ensure_compiled(source.settings, progress)
        key = _image_key(source, part)
        if key not in self._cache:
            pixels = math.prod(part.shape)
            check_size("The region to segment", pixels)
            while self._cache and len(self._cache) >= min(_CACHED_PARTS, _CACHED_PIXELS // pixels):
                self._cache.popitem(last=False)
            progress("Reading the image", 0.0)
            image = _read(part, source.arrays)
            layout = find_layout(image, 0, source.spacing, None)
            self._cache[key] = Prepared(image, layout, source.settings, progress)
        self._cache.move_to_end(key)
        return self._cache[key]

    def answer(self, request: Request, progress: Progress) -> Answer:
        ensure_compiled(request.source.settings, progress)
        marks = {part: _marks(request, part) for part in request.parts}
        marked = [part for part in marks if marks[part].solvable]
        answer = Answer(set().union(*(m.ids for m in marks.values())), bool(marked))
        for n, (part, own) in enumerate(marks.items()):
            if marked and not own.solvable:
                own = _borrowed(own, marks[min(marked, key=lambda other: _apart(part, other))])

            report = progress if len(marks) == 1 else _by_plane(progress, n, len(marks))
            self._answer_part(request, part, own, answer, report)
        return answer

    def _answer_part(
        self, request: Request, part: Grid, marks: _Marks, answer: Answer, progress: Progress
    ) -> None:
        source, present = request.source, part == request.present
        kept = None if request.kept is None else _of_part(request.kept, request, part)
        wanted = request.overlays if present else frozenset()
        arrays = _digest(marks.seeds, marks.box, kept)
        answer.fingerprints[part] = (_image_key(source, part), source.settings, wanted, arrays)
        if request.shown.get(part) == answer.fingerprints[part]:
            return
        answer.labels[part] = None
        if not (present or (marks.solvable and not request.as_saved)):
            return
        prepared, solution = self.prepare(source, part, progress), None
        if marks.solvable and (wanted or not request.as_saved):
            solution = prepared.solve(marks.seeds, marks.box, progress, source.settings)
            labels = (
                solution.labels
                if kept is None
                else _without_kept(solution.labels, kept, marks, source.settings)
            )
            answer.labels[part] = labels.reshape(part.shape)
        if present:
            answer.overlays = draw(wanted, prepared, solution, part)


def _by_plane(progress: Progress, n: int, count: int) -> Progress:
    return lambda *_: progress(f"Plane {n + 1} of {count}", n / count)


def _read(part: Grid, arrays: tuple[Any, ...]) -> Array:
    try:
        return part.read(arrays)
    except OSError as error:
        raise InputError(f"The image's data cannot be read: {error}") from error


def _image_key(source: Source, part: Grid) -> Hashable:
    """Arrays in memory may be edited in place, without an event, so they are summed each time."""
    index = tuple(slice(*span) for span in part.window)
    sums = tuple(
        zlib.crc32(np.ascontiguousarray(a[index]).data)
        for a in source.arrays
        if type(a) is np.ndarray
    )
    return source.revision, sums, part, source.spacing, preparation(source.settings)


def _digest(*arrays: Array | None) -> tuple[bytes | None, ...]:
    return tuple(
        None if a is None else hashlib.sha256(np.ascontiguousarray(a).data).digest() for a in arrays
    )


def _of_part(array: Array, request: Request, part: Grid) -> Array:
    return array[request.area.index(part)].reshape(part.space_shape)


def _marks(request: Request, part: Grid) -> _Marks:
    strokes = _of_part(request.strokes, request, part)
    seeds, box = request.prompts.with_points(strokes, part), request.prompts.box(part)
    ids = set(read_seeds(seeds, seeds.shape).ids.tolist())
    if 128 in ids and ids <= {64, 128, 255}:
        raise InputError(
            "The seeds layer holds a trimap's levels. Select it, and press 'From trimap'."
        )
    if box is None and request.strokes_mark_box and BACKGROUND in ids:
        box = strokes != BACKGROUND
    return _Marks(seeds, box, ids)


def _apart(part: Grid, other: Grid) -> int:
    return sum(abs(a[0] - b[0]) for a, b in zip(part.window, other.window, strict=True))


def _borrowed(own: _Marks, nearest: _Marks) -> _Marks:
    """A plane that lacks seeds of its own uses the nearest plane's, under any that it has."""
    seeds = np.where(own.seeds > 0, own.seeds, nearest.seeds)
    return _Marks(seeds, nearest.box, set(read_seeds(seeds, seeds.shape).ids.tolist()))


def _without_kept(labels: Array, kept: Array, marks: _Marks, settings: Settings) -> Array:
    """Kept objects become background, and so does what was reached only through them.

    They are not made background seeds, since the next object often looks the same.
    """
    if not (kept & (labels != BACKGROUND)).any():
        return labels
    labels = np.where(kept, BACKGROUND, labels)
    if settings.reach == "local" and marks.box is None:
        pieces = label(labels, background=BACKGROUND)
        labels[~np.isin(pieces, pieces[marks.seeds > 0])] = BACKGROUND
    return labels
