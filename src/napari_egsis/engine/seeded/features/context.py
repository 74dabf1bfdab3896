"""Describe superpixels by how they stand out from their surroundings.

Across a microscope's field the lighting drifts, so one brightness is an object here and
background there. Contrast with the surroundings stays much the same.
"""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeded.picture import Picture

_WIDTHS = (8, 24, 72)
"""The widths of the surroundings, in superpixels. The strokes decide which of them is useful."""
_KNEE = 4.0
"""Contrast counts in full up to this, and by its logarithm beyond."""


def local_contrast(picture: Picture) -> Array:
    """Per channel and width: the white and the black top-hat of the superpixels' mean colors."""
    regions = picture.superpixels
    steps = np.maximum(picture.grain / picture.spacing, 1).astype(int)
    shape = np.array(regions.labels.shape)
    coarse = regions.labels[tuple(map(slice, np.minimum(steps // 2, shape - 1), shape, steps))]
    places = tuple(np.minimum(regions.centres // steps, np.array(coarse.shape) - 1).astype(int).T)
    columns = []
    for means in regions.means.T:
        for width in _WIDTHS:
            size = np.round(width * picture.grain / (steps * picture.spacing)).astype(int)
            size = size.clip(1, coarse.shape)
            floor, ceiling = (
                ndimage.uniform_filter(envelope(means[coarse], size), size // 3 + 1)[places]
                for envelope in (ndimage.grey_opening, ndimage.grey_closing)
            )
            columns += [means - floor, ceiling - means]
    return np.arcsinh(np.array(columns).T / _KNEE)
