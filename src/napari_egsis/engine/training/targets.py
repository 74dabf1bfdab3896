"""What the network should give for a plane, and how much each pixel counts."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.morphology import SLENDER
from napari_egsis.engine.network.planes import RADIUS
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.training.labels import masks_of

_CORE = 0.7
"""The height is 1 beyond this share of an object's greatest depth."""
_PLATEAU = 1.5
"""An object that is deeper than this many usual radii is flat on top."""
_RING = 0.35
"""Within this many radii around an object, it is known that no core of another one lies."""
_RING_WEIGHT = 0.5
"""Whether that ring is background is only a guess, which has this weight."""


def heights(objects: Array, radius: float, steps: Array | None = None) -> Array:
    """The height in a plane of objects: 0 on each outline, and 1 in each core.

    `steps` are the sizes of a pixel along the rows and columns, in the unit of `radius`.
    """
    found, steps = np.zeros(objects.shape, np.float32), np.ones(2) if steps is None else steps
    for _, box, mask in masks_of(objects, 1):
        depth = ndimage.distance_transform_edt(mask, steps).clip(0, 4 * _PLATEAU * radius)
        inward = depth - steps.min() / 2
        height = inward / (_CORE * min(depth.max(), _PLATEAU * radius))
        if mask.sum() * steps.prod() > SLENDER * depth.max() ** 2:
            # A thin arm's ridge must stay as high as the body's.
            aside = ndimage.distance_transform_edt(~skeletonize(mask), steps)
            height = np.maximum(height, inward / (inward + aside).clip(steps.min() / 2))
        found[box][mask] = height[mask].clip(0, 1)
    return found


def size_weights(objects: Array, area: float) -> Array:
    """Each pixel's weight, which is higher in objects below the usual `area`."""
    weights = np.sqrt(area / np.maximum(np.bincount(objects.ravel()), 1)).clip(0.6, 2.5)
    weights[0] = 1
    return weights.astype(np.float32)[objects]


def object_targets(objects: Array, seeds: Array, neighbors: Array | None, steps: Array) -> Array:
    """The (4, row, column) foreground and height of a plane, and the weight of each.

    `steps` are the network's pixels per pixel. Where nothing is known, the weights are 0. The thin
    ring around an example has no height, and is background unless it lies on `neighbors`.
    """
    inside, ring = objects > 0, np.zeros(objects.shape, bool)
    dabs, background = (seeds > BACKGROUND) & ~inside, (seeds == BACKGROUND) & ~inside
    if inside.any() and not (inside | background).all():
        near = ndimage.distance_transform_edt(~inside, steps) <= max(_RING * RADIUS, steps.min())
        ring = near & ~(inside | background | dabs)
    foreground = inside | dabs | (ring & (False if neighbors is None else neighbors))
    weights = size_weights(objects, np.pi * RADIUS**2 / steps.prod()) * (inside | background)
    planes = [
        foreground,
        heights(objects, RADIUS, steps),
        weights + dabs + _RING_WEIGHT * ring,
        weights * (0.3 + 2 * inside) + ring,
    ]
    return np.array(planes, np.float32)
