"""Perimeter and surface by Crofton's formula: from how often straight lines leave an object.

The lines join each pixel to its neighbours, in 4 directions in a plane and 13 in a volume. A count
of edges or faces would be too high by 27% for a disc and 50% for a ball.
"""

import math
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.spatial import SphericalVoronoi

from napari_egsis.core.arrays import Array

_MAX_ANISOTROPY = 1e4
"""The cap on the ratio of steps. Beyond it, directions are too close to tell apart."""


def boundary_weights(padded: Array, places: Array, spacing: tuple[float, ...]) -> Array:
    """How much each pixel adds to its object's perimeter or surface.

    `padded` has a margin of one pixel, and `places` are flat indices within that margin.
    """
    flat, shares = padded.ravel(), np.zeros(len(places))
    own = flat[places]
    strides = np.cumprod((1, *padded.shape[:0:-1]))[::-1]
    for direction, weight in _weights(spacing).items():
        shares += weight * (flat[places + strides @ direction] != own)
    return shares


@lru_cache(maxsize=16)
def _weights(spacing: tuple[float, ...]) -> dict[tuple[int, ...], float]:
    """Each direction's weight: the gap between its lines, times its share of all directions."""
    ndim = len(spacing)
    directions = [step for step in product((-1, 0, 1), repeat=ndim) if step > (0,) * ndim]
    gaps = math.prod(spacing) / np.linalg.norm(np.multiply(directions, spacing), axis=1)
    points = directions * np.minimum(np.divide(spacing, min(spacing)), _MAX_ANISOTROPY)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    nearest = SphericalVoronoi(np.vstack([points, -points])).calculate_areas()[: len(points)]
    weights = (math.pi if ndim == 2 else 4) * gaps * nearest / nearest.sum()
    return dict(zip(directions, weights.tolist(), strict=True))
