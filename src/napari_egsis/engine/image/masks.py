"""Where a binary mask lies, and which of its pieces are seeded."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window


def bounds(mask: Array) -> Window:
    """The bounding box of a mask that is not empty."""
    axes = set(range(mask.ndim))
    used = [np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in range(mask.ndim)]
    return Window.of([along[0] for along in used], [along[-1] + 1 for along in used])


def slice_areas(volume: Array) -> list[Array]:
    """For each axis of a volume, the number of nonzero voxels on each slice."""
    return [np.count_nonzero(volume, axis=others) for others in ((1, 2), (0, 2), (0, 1))]


def joined(mask: Array, seeds: Array, *, corners: bool = True) -> Array:
    """The connected pieces of `mask` that hold one of the `seeds`."""
    pieces, _ = ndimage.label(mask, np.ones((3,) * mask.ndim) if corners else None)
    return mask & np.isin(pieces, pieces[seeds])


def mean_width(mask: Array) -> float:
    """Twice a mask's area over its perimeter: the width of a band, or about a disc's radius."""
    boundary = sum(np.count_nonzero(np.diff(mask, axis=axis)) for axis in range(mask.ndim))
    return 2 * np.count_nonzero(mask) / max(boundary, 1)


def border_class(labels: Array) -> int:
    """The nonzero label with most of a plane's border. A tie goes to the one that comes first."""
    border = np.append(labels[[0, -1]], labels[:, [0, -1]])
    border = border if border.any() else labels.reshape(-1)
    ids, firsts, counts = np.unique(border[border > 0], return_index=True, return_counts=True)
    return int(ids[np.lexsort((firsts, -counts))[0]])
