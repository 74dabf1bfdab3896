"""Features of a pixel within its slice: brightness, edges, lines and texture."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.colors import blur

_MAX_CHANNELS = 3
"""More channels are averaged into this many groups, for all features but brightness."""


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


def describe(colors: Array, stride: int) -> Array:
    """Compute (y, x, feature) from standardised (channel, y, x) colors, pooled by `stride`."""
    groups = np.array_split(colors, min(len(colors), _MAX_CHANNELS))
    planes = [feature for group in groups for feature in _filters(group.mean(axis=0))]
    if len(colors) > _MAX_CHANNELS:
        planes += [smooth(channel, 1) for channel in colors]
    return np.moveaxis(block_means(np.array(planes), stride), 0, -1)


def _filters(plane: Array) -> Iterator[Array]:
    yield smooth(plane, 8)
    for sigma in (4, 2, 1):
        yield (mean := smooth(plane, sigma))
        down, across = np.gradient(sigma * mean)
        (yy, xy), xx = np.gradient(sigma * down), np.gradient(sigma * across, axis=1)
        slope, spread = np.hypot(down, across), np.hypot((yy - xx) / 2, xy)
        valley, ridge = spread + (yy + xx) / 2, spread - (yy + xx) / 2
        yield from (slope, valley, ridge)
        if sigma < 4:
            for energy in (slope / 2, valley, ridge):
                yield np.log(smooth(np.maximum(energy, 0), 4) + 0.01)
    for width in (5, 11):
        high, low = ndimage.maximum_filter(mean, width), ndimage.minimum_filter(mean, width)
        yield from (smooth(high, 2), smooth(low, 2))
        yield from (ndimage.minimum_filter(high, width), ndimage.maximum_filter(low, width))
