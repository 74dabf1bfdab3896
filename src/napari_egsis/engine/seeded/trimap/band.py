"""Tell a trimap from strokes, and let the network find the outline in its band."""

from collections.abc import Hashable

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.image.masks import border_class, bounds, mean_width
from napari_egsis.engine.network.unet import STRIDE
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.cell_odds import CellOdds
from napari_egsis.engine.seeded.color_planes import ColorPlanes
from napari_egsis.engine.seeded.networks import predict
from napari_egsis.engine.seeded.sides import SIGNS, band_distances, sides_on
from napari_egsis.engine.seeded.trimap.planes import planes_of
from napari_egsis.engine.seeded.trimap.position import steady_odds
from napari_egsis.engine.seeded.upsampling import SURE
from napari_egsis.engine.seeded.working_grid import WorkingGrid, steps_for

_MAX_UNKNOWN = 0.5
_MAX_BAND_AREA = 12
"""A band has up to this many times the area of the inner seeds, unless it is slender."""
_SLENDER = 8
"""A band that is this many times as long as it is wide follows an outline."""
_WIDTHS, _QUICK_CELLS = np.array([18, 12]), 25_000
"""A band is up to 18 cells wide. To stay near a quick number of cells, that may shrink to 12."""
_MAX_CELLS = 2**22
"""No grid has more cells than this, which bounds the memory."""
_MARGIN = 4


def is_trimap(seeded: Array, seeds: Array) -> bool:
    """Whether the seeds cover most of the image, and the rest is a band around the inner ones.

    `seeded` counts the pixels of each class in the (z, y, x) `seeds`.
    """
    area, inner = seeds.size - seeded.sum(), seeded.sum() - seeded.max()
    if not 0 < area < _MAX_UNKNOWN * seeds.size:
        return False
    if area < _MAX_BAND_AREA * inner:
        return True
    return len(seeds) == 1 and bool(area > _SLENDER * mean_width(seeds == 0) ** 2)


class BandReader:
    """Runs the network on a plane's trimaps. It keeps the last grid, which strokes seldom move."""

    def __init__(self, colors: Array, spacing: Array) -> None:
        self._colors, self._spacing = colors, spacing
        self._last: tuple[Hashable, ColorPlanes] | None = None

    @one_blas_thread()
    def odds(self, marks: Array, runs: Runs) -> CellOdds:
        """Read (y, x) `marks`, which have 1 + the class of each seed, and their `runs`."""
        outer, unknown = border_class(marks), marks == 0
        window = bounds(unknown).grown(1, marks.shape)
        part = unknown[window.slices]
        step = np.clip(np.sqrt(part.size / _QUICK_CELLS), *mean_width(part) / _WIDTHS)
        step = max(step, np.sqrt(part.size / _MAX_CELLS))
        steps = steps_for(np.ceil(step), self._spacing)
        shape = np.ceil((window.shape / steps + 2 * _MARGIN) / STRIDE).astype(np.int64) * STRIDE
        grid, key = WorkingGrid.around(window, steps, shape, marks.shape), (window, *steps)
        if self._last is None or self._last[0] != key:
            self._last = key, ColorPlanes(grid.colors(self._colors))
        cells, sides = self._last[1], sides_on(grid, runs, marks[runs.rows, runs.starts] == outer)
        if sides.all():  # The band is narrower than a cell.
            odds = SURE * SIGNS.take(sides)
        else:
            distances = band_distances(sides[None], np.ones(3))
            odds = predict("trimap", planes_of(cells, sides[None], distances))
            odds[sides == 0] += steady_odds(odds[sides == 0], distances)
        return CellOdds(outer - 1, window, grid, cells.means, odds)
