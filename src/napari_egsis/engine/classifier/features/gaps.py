"""Pixels without data: the unscanned parts of a mosaic, or the padding of a shifted image."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.pyramid import PLANES

_SOLID = 3
"""A gap is solid where it holds a square of this radius."""
_STRAIGHT = 12
"""The edges of a mosaic's tiles run at least this many pixels from corner to corner."""
_NOISY = 0.3
"""In camera noise, at least this share of the steps along a row change direction."""


def missing(raw: Array, fill: float | None) -> Array:
    """Which pixels are NaN, infinite or of the fill value."""
    return ~np.isfinite(raw) if fill is None else ~np.isfinite(raw) | (raw == fill)


def solid(gaps: Array) -> Array:
    """The (z, y, x) gaps without the scattered dead pixels."""
    if not gaps.any():
        return gaps
    return PLANES.envelope(PLANES.envelope(gaps, 0, _SOLID, np.minimum), 0, _SOLID, np.maximum)


def bridge(values: Array, gaps: Array) -> None:
    """Fill (z, y, x) gaps in place with the nearest data, as at an image's edge."""
    values[gaps] = 0
    for plane, own, wide in zip(values, gaps, solid(gaps), strict=True):
        if wide.any() and not own.all():
            nearest = ndimage.distance_transform_edt(own, None, False, return_indices=True)
            plane[wide] = plane[*nearest[:, wide]]


def fills_rectangles(windows: list[Array], value: float) -> bool:
    """Whether a value fills the space between noisy tiles, however much of the image that is."""
    edges = corners = blank = 0
    turns = []
    for plane in (window[len(window) // 2] for window in windows):
        gaps = plane == value
        if gaps.all():
            blank += 1
            continue
        rises = np.sign(np.diff(np.where(gaps, np.nan, plane)[:: len(plane) // 32 + 1]))
        rises = rises[np.abs(rises) == 1]
        turns.append(rises[1:] != rises[:-1])
        (gaps,) = solid(gaps[None])
        across = gaps[:, 1:] != gaps[:, :-1]
        edges += int(np.count_nonzero(across) + np.count_nonzero(gaps[1:] != gaps[:-1]))
        corners += int(np.count_nonzero(across[1:] != across[:-1]))
    noisy = sum(map(np.count_nonzero, turns)) > _NOISY * sum(map(len, turns)) > 50
    return noisy and bool(edges or blank) and edges >= _STRAIGHT * corners
