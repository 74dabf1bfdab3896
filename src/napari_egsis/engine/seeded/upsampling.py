"""Turn a network's log-odds on a working grid into an outline along the image's own edges."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.seeded.working_grid import WorkingGrid

SURE = 6.0
"""Log-odds are clipped to this size."""
_SETTLED = 2.0
"""A pixel with such log-odds stays out of the minimum cut, which saves time."""
_SMOOTHING = 2.0
"""The cost of an outline between two pixels of one color."""
_FAINT_EDGE = 5.0
"""The color step that halves that cost in an image without noise or texture."""
_WIDE = 12
_REACH = 0.6
"""The deviation, in cells, of the distance over which a cell speaks for pixels of its color."""


def upsampled(
    grid: WorkingGrid, odds: Array, means: Array, colors: Array, window: Window, known: Array
) -> Array:
    """Mask the pixels of a window that lie inside. `known` is positive or negative where fixed.

    Wide cells are first divided into smaller ones, which keeps every minimum cut narrow.
    """
    while grid.steps.max() >= _WIDE:
        steps = np.maximum(grid.steps // 4, 1)
        finer = WorkingGrid.around(window, steps, window.shape // steps + 2, grid.plane)
        finer_means, free = finer.colors(colors, 2), np.zeros(finer.shape, np.int8)
        places = [finer.places(axis)[:, 0] for axis in range(2)]
        inside = _cut(grid, odds, means, finer_means, places, free)
        grid, odds, means = finer, np.where(inside, SURE, -SURE), finer_means
    places = list(map(np.arange, window.starts, window.stops))
    return _cut(grid, odds, means, colors[:, :, *window.slices], places, known)


def _cut(
    grid: WorkingGrid, odds: Array, means: Array, colors: Array, places: list[Array], known: Array
) -> Array:
    """Decide the pixels that have these `colors`, and these `places` along the plane's axes.

    A pixel takes its log-odds from the nearby cells whose mean colors are most like its own (Kopf
    et al., 2007). A minimum cut then smooths the outline.
    """
    odds = np.pad(odds.clip(-SURE, SURE).astype(np.float32), 1, "edge")
    sides = _all_around(odds > _SETTLED).view(np.int8) - _all_around(odds < -_SETTLED)
    (rows, down), (columns, across) = (_cells_at(grid, places[axis], axis) for axis in range(2))
    settled = sides.take(columns, axis=1).take(rows, axis=0) + 2 * known
    inside, pixels = (settled > 0).astype(np.uint16), np.flatnonzero(settled == 0).astype(np.int32)
    if not len(pixels):
        return settled > 0
    colors, lead = np.ascontiguousarray(colors), np.empty(len(pixels), np.float32)
    means = np.pad(means[:, 0], [(0, 0), (1, 1), (1, 1)], "edge")
    halving = _FAINT_EDGE**2 + _noise(colors, pixels)
    _vote(colors, pixels, means, odds, rows, columns, down, across, np.float32(halving), lead)
    flat, close = inside.reshape(-1), np.flatnonzero(np.abs(lead) < _SETTLED)
    flat[pixels], pixels, zeros = lead > 0, pixels.take(close), np.zeros(len(close), np.uint16)
    moves, lengths = stencil(colors.shape[1:], np.ones(3))
    unary, costs = Unary(zeros, zeros + 1, lead.take(close)), _SMOOTHING / lengths**2
    flat[pixels] = cut_pixels(colors, flat, pixels, unary, moves, costs, halving)
    return inside > 0


def _all_around(padded: Array) -> Array:
    """Where a cell and its eight neighbors are all true."""
    rows = padded[:-2] & padded[1:-1] & padded[2:]
    return rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]


def _cells_at(grid: WorkingGrid, places: Array, axis: int) -> tuple[Array, Array]:
    """Each place's cell along an axis, and the weights of that cell and its two neighbors."""
    cells, within = np.divmod((places + 0.5 - grid.corner[axis]) / grid.steps[axis], 1)
    weights = np.exp(-0.5 * np.square((within[:, None] - [-0.5, 0.5, 1.5]) / _REACH))
    return cells.astype(np.int64).clip(0, grid.shape[axis] - 1), weights.astype(np.float32)


def _noise(colors: Array, pixels: Array) -> float:
    """The usual squared color step between neighbors, at a sample of the flat `pixels`."""
    flat, some = colors.reshape(len(colors), -1), pixels[:: len(pixels) // 500 + 1]
    return float(np.median(np.square(flat[:, some] - flat[:, some - 1]).sum(axis=0)))


@kernel
def _vote(
    colors: Array,
    pixels: Array,
    means: Array,
    odds: Array,
    rows: Array,
    columns: Array,
    down: Array,
    across: Array,
    halving: np.float32,
    lead: Array,
) -> None:
    width = np.uint32(len(columns))
    for i in range(len(pixels)):
        y, x = np.uint32(pixels[i]) // width, np.uint32(pixels[i]) % width
        total = weights = np.float32(1e-30)
        for a in range(3):
            for b in range(3):
                row, column, step = np.uint32(rows[y] + a), np.uint32(columns[x] + b), halving
                for c in range(len(colors)):
                    change = colors[c, 0, y, x] - means[c, row, column]
                    step += change * change
                weight = down[y, a] * across[x, b] / (step * step)
                total, weights = total + weight * odds[row, column], weights + weight
        lead[i] = total / weights
