"""The planes that the correction network reads. Training makes them with the same code."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.seeded.color_planes import ColorPlanes
from napari_egsis.engine.seeded.sides import INNER, OUTER, band_distances

PLANES = 12
"""Three colors, the marks, the result and its log-odds, two distances, three likenesses of color,
and whether the stroke is background."""
SIDE = 96
"""The network sees this many cells along each axis, with the stroke in the middle."""
_PLACES = np.indices((SIDE, SIDE), np.float32).reshape(2, -1)


def planes_of(
    colors: Array, stroke: Array, votes: Array, own: Array, odds: Array, *, background: bool
) -> Array:
    """The (plane, y, x) inputs for (channel, 1, y, x) colors and a mask of the `stroke`.

    The other planes are about the stroke's class: the marks' `votes` for it, where the result has
    it as its `own`, and its log-odds in that result.
    """
    planes, flat = np.zeros((PLANES, SIDE * SIDE), np.float32), colors.reshape(len(colors), -1)
    color_planes, painted = ColorPlanes(colors), np.flatnonzero(stroke)
    color_planes.write_colors(planes[:3])
    planes[3] = np.where(stroke, 2, np.sign(votes)).ravel()
    planes[4], planes[5] = own.ravel(), np.tanh(odds.ravel() / 6) * 2

    sides = np.where(stroke, np.uint8(INNER), np.uint8(OUTER) * (votes < 0))
    paths = np.zeros((2, SIDE * SIDE), np.float32)
    paths[:, np.flatnonzero(sides == 0)] = band_distances(sides[None], np.full(3, 1.0), 2 * colors)
    paths[0, sides.ravel() == OUTER] = paths[1, painted] = 1e4
    planes[6:8] = 200 / (paths + 100)

    some = painted[:: len(painted) // 4 + 1]
    squares = np.square(flat[:, None] - flat[:, some, None]).sum(axis=0).min(axis=0)
    planes[8] = 2 / (1 + np.sqrt(squares) / np.float32(COLOR_STD / 3))
    nearest = np.square(_PLACES[:, None] - _PLACES[:, some, None]).sum(axis=0).min(axis=0)
    near = (nearest < 16).reshape(own.shape) & ~own
    color_planes.write_odds(np.uint8(OUTER - own) * ~near, planes[9:11])
    planes[11] = (1 - 2 * background) * 12 / (np.sqrt(nearest) + 8)
    return planes.reshape(PLANES, SIDE, SIDE)
