"""Describe superpixels by how they stand out from their surroundings.

Across a microscope's field the lighting drifts, so one brightness is an object here and
background there. Contrast with the surroundings stays much the same.
"""

import numpy as np
from scipy import ndimage

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.tuning import Tuning


def local_contrast(picture: Picture, t: Tuning) -> Array:
    """Per channel: the height above the local floor, the depth below the ceiling, and the grain."""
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
    for means, variances in zip(regions.means.T, regions.variances.T, strict=True):
        for width in (t.context_near, t.context_far):
            size = np.maximum(np.round(width * picture.side / (steps * picture.spacing)), 1).astype(
                int
            )
            floor, ceiling = (
                ndimage.uniform_filter(shape(means[coarse], size), size // 3 + 1)[places]
                for shape in (ndimage.grey_opening, ndimage.grey_closing)
            )
            columns += [
                np.arcsinh((means - floor) / t.context_knee),
                t.context_dark * np.arcsinh((ceiling - means) / t.context_knee),
            ]
        columns.append(t.context_grain * np.arcsinh(np.sqrt(variances) / t.grain_knee))
    return np.array(columns).T
