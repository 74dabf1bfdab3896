"""Features of a pixel within its slice: color, edges and texture."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.colors import blur


def smooth(plane: Array, sigma: float) -> Array:
    plane = np.ascontiguousarray(plane, np.float32)
    return np.asarray(blur(plane[None, None], np.array([0, sigma, sigma]))[0, 0])


def block_means(values: Array, step: int) -> Array:
    """Average blocks along the last two axes, repeating the border to fill the last blocks."""
    if step == 1:
        return values
    lacking = [(0, 0)] * (values.ndim - 2) + [(0, -n % step) for n in values.shape[-2:]]
    values = np.pad(values, lacking, "edge")
    rows = np.sum([values[..., start::step, :] for start in range(step)], axis=0)
    return np.asarray(np.mean([rows[..., start::step] for start in range(step)], axis=0) / step)


def grain(plane: Array, step: int) -> Array:
    """The local deviation on a grid of blocks, which includes the texture within each block."""
    mean, square = (smooth(block_means(one, step), 1) for one in (plane, plane * plane))
    return np.asarray(np.sqrt(np.maximum(square - mean * mean, 0)))


def describe(colors: Array, brightness: Array, texture: Array) -> Array:
    """Compute (y, x, feature) from (channel, y, x) colors, their brightness and its `grain`."""
    fine, wide = smooth(brightness, 0.7), smooth(brightness, 2)
    planes = [fine, wide, *(np.log(smooth(texture, sigma) + 0.05) for sigma in (1, 3))]
    planes += [smooth(abs(slope), 2) for slope in np.gradient(fine)]
    high, low = ndimage.maximum_filter(fine, 5), ndimage.minimum_filter(fine, 5)
    planes += [ndimage.minimum_filter(high, 5), ndimage.maximum_filter(low, 5)]
    if len(colors) > 1:
        planes += [smooth(channel, 1) for channel in colors]
    return np.stack(planes, axis=-1)
