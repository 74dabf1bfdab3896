"""Describe superpixels by how they stand out from their surroundings.

Across a microscope's field the lighting drifts, so one brightness is an object here and
background there. Contrast with the surroundings stays much the same.
"""

import numpy as np
from scipy import ndimage

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.picture import Picture

_WIDTHS = (10, 24)
"""Of the surroundings, in superpixels."""
_KNEE = 4.0
"""Contrast counts in full up to this, and by its logarithm beyond."""


def local_contrast(picture: Picture) -> Array:
    """Per channel: the height above the local floor, and the depth below the local ceiling."""
    regions = picture.regions
    steps = np.maximum(picture.side / picture.spacing, 1).astype(int)
    coarse = regions.labels[
        tuple(
            slice(min(s // 2, n - 1), None, s)
            for s, n in zip(steps, regions.labels.shape, strict=True)
        )
    ]
    places = tuple(np.minimum(regions.centres // steps, np.array(coarse.shape) - 1).astype(int).T)
    columns = []
    for means in regions.means.T:
        for width in _WIDTHS:
            size = np.round(width * picture.side / (steps * picture.spacing)).clip(1).astype(int)
            floor, ceiling = (
                ndimage.uniform_filter(shape(means[coarse], size), size // 3 + 1)[places]
                for shape in (ndimage.grey_opening, ndimage.grey_closing)
            )
            columns += [means - floor, ceiling - means]
    return np.arcsinh(np.array(columns).T / _KNEE)
