"""A mask of 0 and 255 whose outline a soft brush, JPEG or smooth resizing has smeared."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.scoring.rules import Counts

MIXED, WHITE = 128, 255


def stray_levels(truth: Array, counts: Counts) -> list[int]:
    """The levels between black and white, if they form no regions as classes do."""
    stray = [level for level in counts if level not in (0, MIXED, WHITE)]
    bright = sum(n for level, n in counts.items() if level >= 240)
    dim = sum(n for level, n in counts.items() if 16 <= level < 240)
    if not stray or 0 not in counts or max(counts) != WHITE or bright <= dim:
        return []
    marked = np.isin(truth, stray)
    flat = marked.copy()
    for axis in range(max(truth.ndim - 2, 0), truth.ndim):
        values, inside = np.moveaxis(truth, axis, 0), np.moveaxis(flat, axis, 0)
        twinned = np.full(values.shape, len(values) == 1)
        twinned[1:] |= values[1:] == values[:-1]
        twinned[:-1] |= values[1:] == values[:-1]
        inside &= twinned
    return stray if np.count_nonzero(flat) < 0.75 * np.count_nonzero(marked) else []


def hardened(truth: Array) -> Array:
    """Each pixel is black or white, whichever is nearer, or else mixed."""
    return np.select([truth < MIXED, truth > MIXED], [0, WHITE], MIXED).astype(np.uint8)
