"""Split one object among markers, along the image's edges."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array


def divided(mask: Array, markers: Array, height: Array, brightness: Array, radii: Array) -> Array:
    """Assign each pixel of the (z, y, x) `mask` to a marker. `radii` are the objects', in pixels.

    The cut follows a neck, a dark seam or an edge. Without any, it lies halfway.
    """
    steps = 1 / np.maximum(radii, 1e-6)
    distances = np.stack(
        [ndimage.distance_transform_edt(markers != n, steps) for n in np.unique(markers)[1:]]
    )
    nearest = np.unique(markers)[1:][distances.argmin(axis=0)]
    first, second = np.sort(distances, axis=0)[:2]
    halfway = 2 * first / (first + second)
    smooth = ndimage.gaussian_filter(brightness, np.minimum(radii / 8, 2))
    seams = ndimage.grey_closing(smooth, tuple(2 * (radii / 2).astype(int) + 1)) - smooth
    seams /= max(float(np.ptp(smooth[mask])), 1e-6)
    found = watershed(0.3 * halfway + seams - height, markers, mask=mask)
    return np.where(found > 0, found, nearest) * mask
