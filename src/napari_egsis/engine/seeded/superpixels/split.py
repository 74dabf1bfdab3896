"""Split each cluster that holds two distinct colors, so that thin and tiny objects are kept."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.seeded.superpixels.regions import look_up

_SEPARATION = 4.0
"""The minimum gap between the two sides' means, in their own standard deviations.

Splitting noise gives about 2.7 and splitting a ramp 3.5, however many pixels each side gets.
"""


def split_mixed(labels: Array, count: int, colors: Array) -> None:
    """Renumber in place: cluster `v` becomes `2 v`, and its brighter side, if any, `2 v + 1`.

    The sides meet halfway along the channel with the widest range.
    """
    flat, values = labels.reshape(-1), colors.reshape(len(colors), -1)
    lows = np.full((len(colors), count), 1e30, np.float32)
    highs = -lows
    _extremes(flat, values, lows, highs)
    channel, clusters = (highs - lows).argmax(axis=0), np.arange(count)
    low, high = lows[channel, clusters], highs[channel, clusters]
    moments = np.zeros((count, 2, 3))
    _divide(flat, values, channel.astype(np.uint32), (low + high) / 2, moments.reshape(-1, 3))
    sizes, sums, squares = moments.T
    means = sums / np.maximum(sizes, 1)
    variance = (squares - sums * means).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    mixed = (means[1] - means[0]) ** 2 > np.maximum(_SEPARATION**2 * variance, COLOR_STD**2)
    number = np.stack([2 * clusters, 2 * clusters + mixed], axis=1).astype(np.int32)
    look_up(number.reshape(-1), flat, flat)


@kernel
def _extremes(labels: Array, values: Array, lows: Array, highs: Array) -> None:
    for i in range(len(labels)):
        v = np.uint32(labels[i])
        for c in range(len(values)):
            value, low, high = values[c, i], lows[c, v], highs[c, v]
            lows[c, v] = value if value < low else low
            highs[c, v] = value if value > high else high


@kernel
def _divide(labels: Array, values: Array, channel: Array, middle: Array, moments: Array) -> None:
    for i in range(len(labels)):
        v = np.uint32(labels[i])
        value = np.float64(values[channel[v], i])
        side = np.uint32(2 * v + (value > middle[v]))
        labels[i] = side
        moments[side, 0] += 1
        moments[side, 1] += value
        moments[side, 2] += value * value
