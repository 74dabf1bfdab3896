"""Detect that a round object is dividing into two."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from napari_egsis.engine.tracking.shapes import ObjectMask

_ROUND = 1.4
"""A round object's radius is at most this many times its thickness."""
_NECK, _LOBE = 0.65, 0.8
"""The widest neck between two daughters and the narrowest daughter, relative to the widest."""


def is_round(shape: ObjectMask) -> bool:
    return shape.radius < _ROUND * shape.thickness and not daughters(shape)


def daughters(shape: ObjectMask) -> list[ObjectMask]:
    """The two lobes of a shape's projection along z, or an empty list."""
    shadow = shape.mask.reshape(-1, *shape.mask.shape[-2:]).any(axis=0)
    depth = ndimage.distance_transform_edt(np.pad(shadow, 1), shape.spacing[-2:])[1:-1, 1:-1]
    cores, _ = ndimage.label(depth > _NECK * depth.max(), np.ones((3, 3)))
    lobes = np.unique(cores[depth > _LOBE * depth.max()])
    if len(lobes) != 2:
        return []
    basins = watershed(-depth, cores * np.isin(cores, lobes), mask=shadow, connectivity=2)
    return [
        ObjectMask.of(shape.mask & (basins == n), shape.window.starts, shape.spacing) for n in lobes
    ]
