"""Detect and threshold a mask of 0 and 255 that a soft brush, JPEG or resizing has blurred."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.scoring.rules import Counts

MIXED, WHITE = 128, 255


def stray_levels(truth: Array, counts: Counts) -> list[int]:
    """The grey levels that come from blurring. Empty if they form flat regions, as classes do."""
    stray = [level for level in counts if level not in (0, MIXED, WHITE)]
    bright = sum(n for level, n in counts.items() if level >= 240)
    dim = sum(n for level, n in counts.items() if 16 <= level < 240)
    if not stray or 0 not in counts or max(counts) != WHITE or bright <= dim:
        return []
    marked = np.isin(truth, stray)
    flat = marked.copy()
    for axis in range(max(truth.ndim - 2, 0), truth.ndim):
        values, inside = np.moveaxis(truth, axis, 0), np.moveaxis(flat, axis, 0)
        has_equal_neighbor = np.full(values.shape, len(values) == 1)
        has_equal_neighbor[1:] |= values[1:] == values[:-1]
        has_equal_neighbor[:-1] |= values[1:] == values[:-1]
        inside &= has_equal_neighbor
    return stray if np.count_nonzero(flat) < 0.75 * np.count_nonzero(marked) else []


def thresholded(truth: Array) -> Array:
    """Round each pixel to 0 or 255, whichever is nearer. The mixed level, 128, stays."""
    return np.select([truth < MIXED, truth > MIXED], [0, WHITE], MIXED).astype(np.uint8)
