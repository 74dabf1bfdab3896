"""The planes that the trimap network reads. Training makes them with the same code."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeded.color_planes import ColorPlanes
from napari_egsis.engine.seeded.sides import SIGNS, band_distances
from napari_egsis.engine.seeded.trimap.position import position_odds

PLANES = 10
"""Three colors, the seeds, two distances, and four kinds of log-odds."""


def planes_of(color_planes: ColorPlanes, sides: Array, distances: Array) -> Array:
    """The (plane, y, x) inputs for the cells' colors, (1, y, x) sides and `band_distances`."""
    planes, pixels = np.zeros((PLANES, sides.size), np.float32), np.flatnonzero(sides == 0)
    colors = color_planes.colors
    color_planes.write_colors(planes[:3])
    planes[3] = SIGNS.take(sides.reshape(-1))
    paths = np.log(band_distances(sides, np.ones(3), colors) + 2)
    planes[4:6, pixels] = 2 * distances / (distances + 12)
    planes[6, pixels] = (paths[1] - paths[0]) / 2
    seed_colors = color_planes.write_odds(sides[0], planes[7:9])
    odds = position_odds(colors, pixels, color_planes.entries.take(pixels), distances, seed_colors)
    planes[9, pixels] = np.tanh(odds / -4)
    return planes.reshape(PLANES, *sides.shape[1:])
