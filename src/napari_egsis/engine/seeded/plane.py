"""The default method on a plane: which marks go to the graph, and which to a network."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from scipy.ndimage import binary_erosion

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.correction.corrector import Corrector
from napari_egsis.engine.seeded.correction.strokes import split_corrections
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.trimap.band import BandReader, is_trimap
from napari_egsis.engine.seeds import Seeds, read_box, read_runs, read_seeds, require_two_classes
from napari_egsis.settings import Settings

ByGraph = Callable[[Seeds, Array | None, Progress, Settings], Solution]


class PlaneSolver:
    """Solves one plane, and keeps the long strokes' result so that a correction can reuse it."""

    def __init__(self, colors: Array, spacing: Array) -> None:
        self._colors, self._spacing, self._shape = colors, spacing, colors.shape[1:]
        self._bands = BandReader(colors, spacing)
        self._last: tuple[Hashable, Corrector] | None = None

    def solve(
        self,
        seeds: Any,
        box: Array | None,
        by_graph: ByGraph,
        progress: Progress,
        settings: Settings,
    ) -> Solution:
        """Solve a trimap whole. Otherwise solve the long strokes, and correct that result."""
        shape, colors = self._shape, self._colors
        is_band = box is None
        if box is not None:
            read = read_box(box, seeds, shape)
            is_band = not _reaches_box(read.marks[0] == 0, box.reshape(shape[1:]))
            seeds = np.insert(read.ids, 0, 0).take(read.marks).reshape(box.shape)
        seeds = np.asarray(seeds)
        strokes = marks = read_runs(seeds, shape[1:])
        seeded = np.bincount(np.unique(marks.values, return_inverse=True)[1], marks.sizes)
        if is_band and len(seeded) > 1 and is_trimap(seeded, seeds.reshape(shape)):
            read = read_seeds(seeds, shape)
            if len(seeded) > 2 or settings.features != "color":  # The network knows only colors.
                return by_graph(read, None, progress, settings)
            progress("Finding the outline", 0.0)
            found = self._bands.odds(read.marks[0], marks)
            return found.solution(read, colors, refine=settings.refine)

        corrections: list[Runs] = []
        if marks and settings.reach == "local":
            strokes, corrections = split_corrections(marks, self._spacing)
        key = settings, strokes.key, None if box is None else Runs.of(box.reshape(shape[1:])).key
        if self._last is None or self._last[0] != key:
            given, self._last = strokes.painted().reshape(seeds.shape), None
            read = read_seeds(given, shape) if box is None else read_box(box, given, shape)
            require_two_classes(read.ids)
            first = by_graph(read, box, progress, settings)
            self._last = key, Corrector(first, strokes, colors, self._spacing)
        return self._last[1].corrected(marks, corrections)


def _reaches_box(unknown: Array, box: Array) -> bool:
    """Whether most of a box's edge is unlabelled. If not, the box was drawn around a trimap."""
    area = bounds(box).slices
    return bool(unknown[area][box[area] & ~binary_erosion(box[area])].mean() > 0.5)
