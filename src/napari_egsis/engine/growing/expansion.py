"""Grow cells by a distance, and keep grown cells near to and connected with their nuclei."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array

_ROUNDING = 1 + 1e-9
"""Three steps of 0.1 must lie within a distance of 0.3."""


def expand(nuclei: Array, distance: float, spacing: Sequence[float] | Array) -> Array:
    """Give each pixel within `distance` of one of the (z, y, x) nuclei the id of the nearest."""
    if not nuclei.any():
        return nuclei.copy()
    first = int(len(nuclei) == 1)  # A plane is quicker without its axis of z.
    labels = nuclei.reshape(nuclei.shape[first:])
    away, nearest = ndimage.distance_transform_edt(
        labels == 0, spacing[first:], return_indices=True
    )
    return (labels[*nearest] * (away <= distance * _ROUNDING)).reshape(nuclei.shape)


def numbered(labels: Array) -> tuple[Array, Array]:
    """The ids in ascending order from 0, and the labels as indices into those."""
    filled, numbers = labels > 0, np.zeros(labels.shape, np.int32)
    ids = np.union1d(labels[filled], np.zeros(1, labels.dtype))
    numbers[filled] = ids.searchsorted(labels[filled])
    return ids, numbers


def limited(cells: Array, nuclei: Array, distance: float, spacing: Array) -> Array:
    """Hand what lies beyond `distance` of its own nucleus to the nearest one within it, or none."""
    nearest = expand(nuclei, distance, spacing)
    cells = cells * (nearest > 0)
    for number, box in enumerate(ndimage.find_objects(cells), 1):
        if box and (doubtful := (cells[box] == number) & (nearest[box] != number)).any():
            doubtful &= ~expand(nuclei[box] == number, distance, spacing)
            cells[box][doubtful] = nearest[box][doubtful]
    return cells


def rooted(cells: Array, nuclei: Array) -> Array:
    """Drop the pieces of the cells that do not share a side with their nuclei."""
    pieces, count = label(cells[0] if len(cells) == 1 else cells, return_num=True, connectivity=1)
    pieces, kept = pieces.reshape(cells.shape), np.zeros(count + 1, bool)
    kept[pieces[nuclei > 0]] = True
    return cells * kept[pieces]
