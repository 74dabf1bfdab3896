"""The peaks of a filtered image, with their heights and the noise around them.

Every value here depends only on the pixels within `peak_halo`. Lengths are in the filter's sigmas.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.spots.filters import (
    DIRECTIONS,
    TRUNCATE,
    Filtered,
    around,
    blurred,
    grain,
    values_at,
)

_WINDOW = 18.0
"""Noise and texture are sampled up to this distance, in the peak's plane."""
_GRID = _WINDOW * np.mgrid[:1, -1:1:25j, -1:1:25j].reshape(3, -1).T
_PAIR = 5.0
"""Two peaks up to this far apart are one spot unless there is a dip between them."""
_MEAN_DIP = 0.62
"""In Gaussian noise, the mean depth of the dips below `Filtered.low`, in standard deviations."""
_BATCH = 1024


@dataclass(frozen=True)
class Peaks:
    """The candidates for spots, in raster order."""

    places: Array
    """The (n, 3) indices of the peaks."""
    height: Array
    """How far each peak rises above its background, less what an edge or a line explains."""
    noise: Array
    """The standard deviation that the pixels' noise gives each height."""
    texture: Array
    """The standard deviation of the background nearby, which includes the noise."""


def peak_halo(sigma: Array, ring: float) -> Array:
    """How many pixels along each axis decide whether a place is a peak, and its values."""
    across = TRUNCATE + _PAIR + np.array([0, 1, 1]) * (ring + _WINDOW)
    return np.ceil(across * sigma).astype(int) + np.array([2, 4, 4])


def find_peaks(filtered: Filtered, floor: float, wanted: Array | None = None) -> Peaks:
    """The peaks that are higher than `floor`, and all those in the mask `wanted`."""
    smooth, sigma = filtered.smooth, filtered.sigma
    rise = smooth - filtered.background
    # The sharpened image parts close spots, but loses those that lie at an edge.
    sharp = smooth - blurred(smooth, np.maximum(0.6 * sigma, 0.6) * (0, 1, 1))
    tops = np.any([one == ndimage.maximum_filter(one, 3) for one in (sharp, smooth)], axis=0)
    least = np.broadcast_to(floor if wanted is None else np.where(wanted, 0, floor), rise.shape)
    places, pixel_noise = np.argwhere(tops & (rise > least)), grain(filtered.image)
    # Most peaks are far too low, which a rough value of the noise shows at less cost.
    rough = values_at(pixel_noise, places[:, None] + np.rint(3 * DIRECTIONS[::2]).astype(int))
    places = places[rise[*places.T] > 2 * rough.mean(axis=1) * filtered.gain(places)]
    batches = np.split(places, range(_BATCH, len(places), _BATCH))
    noise, texture = np.hstack([_spread(filtered, pixel_noise, one) for one in batches])
    noise *= filtered.gain(places)
    height = _height(filtered, rise, places, noise)
    kept = height > np.maximum(2.5 * noise, least[*places.T])
    kept[kept] = _distinct(filtered, sharp, places[kept], height[kept], noise[kept])
    return Peaks(places[kept], height[kept], noise[kept], texture[kept])


def _spread(filtered: Filtered, pixel_noise: Array, places: Array) -> Array:
    """The pixels' noise and the texture, from the half of the window with a like brightness.

    Only dips count for the texture, so that other spots do not raise it.
    """
    background, shape = filtered.background, filtered.image.shape
    samples = np.moveaxis(places[:, None] + np.rint(_GRID * filtered.sigma).astype(int), -1, 0)
    flat = np.ravel_multi_index(samples, shape, mode="clip")
    unlike = np.abs(background.take(flat) - background[*places.T][:, None])
    inside = np.all([(at >= 0) & (at < n) for at, n in zip(samples, shape, strict=True)], axis=0)
    unlike[~inside] = np.inf
    like = inside & (unlike <= np.sort(unlike, axis=1)[:, [len(_GRID) // 2]])
    dips = (filtered.low.take(flat) - filtered.smooth.take(flat)) * like
    used = dips > 0
    middle = np.take_along_axis(-np.sort(-dips), used.sum(axis=1, keepdims=True) // 2, axis=1)
    used &= dips <= 6 * middle  # The deepest dips lie at the foot of an edge.
    levels, count = pixel_noise.take(flat) * like, like.sum(axis=1)
    usual = np.take_along_axis(-np.sort(-levels), count[:, None] // 5, axis=1)
    noise = np.minimum(levels, 2 * usual).sum(axis=1) / count  # A hot pixel must not raise it.
    texture = (dips * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1) / _MEAN_DIP
    return np.array([noise, texture], float)


def _height(filtered: Filtered, rise: Array, places: Array, noise: Array) -> Array:
    """The rise of each peak, cut down where the peak is a line, an edge or a hot pixel."""
    image, smooth, sigma, top = filtered.image, filtered.smooth, filtered.sigma, rise[*places.T]
    rays = around(rise, places, DIRECTIONS[:, None] * np.array([[2.0], [3.0]]) * sigma).min(axis=2)
    line = np.minimum(*np.split(rays, 2, axis=1)).max(axis=1)
    # A curved edge rises above its ring's median in proportion to its slope.
    uphill = around(smooth, places, DIRECTIONS * np.maximum(sigma, 1)).max(axis=1)
    slope = np.maximum(uphill - smooth[*places.T] - 0.5 * noise, 0)
    beside = values_at(image, places[:, None] + np.rint(DIRECTIONS[::2]).astype(int)).max(axis=1)
    volume = np.maximum((2 * np.pi) ** 0.5 * sigma, 1)[np.array(image.shape) > 1].prod()
    spike = (image[*places.T] - beside) / volume
    return np.min([top, 1.3 * top - 1.5 * line, 3 * (top - spike)], axis=0) - 2 * slope


def _distinct(
    filtered: Filtered, sharp: Array, places: Array, height: Array, noise: Array
) -> Array:
    """Which peaks are not just a part of a higher one."""
    pairs = KDTree(places / filtered.sigma).query_pairs(_PAIR + 1e-6, output_type="ndarray")
    ordered = height[pairs[:, :1]] >= height[pairs[:, 1:]]
    high, low = np.where(ordered, pairs, pairs[:, ::-1]).T
    fine, middle = blurred(filtered.image, filtered.sigma / 2), (places[high] + places[low]) / 2
    between, dip = (around(one, middle, np.zeros(3)) for one in (fine, sharp))
    ends = places[pairs].transpose(2, 1, 0)
    # The top of a saturated spot has a dip only in the sharpened image.
    joined = between >= fine[*ends].max(axis=0)
    joined |= sharp[*ends].min(axis=0) - dip <= 0.1 * noise[low]
    kept = np.ones(len(places), bool)
    kept[low[joined]] = False
    return kept
