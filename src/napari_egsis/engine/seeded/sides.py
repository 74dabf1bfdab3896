"""An image of sides has inner seeds, outer seeds, and a band between them that is unknown."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.neighborhood import stencil
from napari_egsis.engine.runs import Runs
from napari_egsis.engine.seeded.working_grid import WorkingGrid

INNER, OUTER = 1, 2
"""The values of the seeds. The band is 0."""
SIGNS = np.array([0, 1, -1], np.float32)
"""The sign of the log-odds for the inside, by side."""
_BEYOND = 3
_FAR = np.float32(1e4)


def sides_on(grid: WorkingGrid, marks: Runs, is_outer: Array) -> Array:
    """The side of each cell. A cell with any seed is seeded, so that thin lines remain."""
    votes = grid.votes(marks, np.where(is_outer, -1.0, 1.0))
    return np.uint8(INNER) * (votes > 0) + np.uint8(OUTER) * (votes < 0)


def band_distances(sides: Array, spacing: Array, colors: Array | None = None) -> Array:
    """The (side, pixel) distances to the inner and the outer seeds, for the band's pixels in order.

    With (channel, z, y, x) `colors`, a path also pays for each change of color on its way.
    """
    moves, lengths = stencil(sides.shape, spacing)
    shape = np.add(sides.shape, 2 * (np.array(sides.shape) > 1))
    middle = tuple(slice(1, -1) if n > 1 else slice(None) for n in sides.shape)
    padded = np.full(shape, _BEYOND, np.uint8)
    values = np.zeros((0 if colors is None else len(colors), *shape), np.float32)
    padded[middle] = sides
    if colors is not None:
        values[:, *middle] = colors
    flat, offsets = padded.reshape(-1), moves @ [shape[1] * shape[2], shape[2], 1]
    distances, pixels = np.array([flat != INNER, flat != OUTER]) * _FAR, np.flatnonzero(flat == 0)
    _chamfer(distances, pixels, offsets, lengths, values.reshape(len(values), flat.size))
    return distances.take(pixels, axis=1)


@kernel
def _chamfer(
    distances: Array, pixels: Array, offsets: Array, lengths: Array, colors: Array
) -> None:
    """A chamfer distance transform. The first half of `offsets` leads backwards."""
    half = len(offsets) // 2
    for turn in range(3):
        backward = turn % 2
        for i in range(len(pixels)):
            pixel = np.uint64(pixels[np.uint64(len(pixels) - 1 - i if backward else i)])
            a, b = distances[0, pixel], distances[1, pixel]
            for m in range(np.uint64(backward * half), np.uint64((backward + 1) * half)):
                other, length = np.uint64(np.int64(pixel) + offsets[m]), lengths[m]
                for c in range(len(colors)):
                    length += np.abs(colors[c, pixel] - colors[c, other])
                from_a, from_b = distances[0, other] + length, distances[1, other] + length
                a, b = from_a if from_a < a else a, from_b if from_b < b else b
            distances[0, pixel], distances[1, pixel] = a, b
