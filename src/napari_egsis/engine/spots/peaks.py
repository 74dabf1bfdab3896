"""The peaks of one channel at one spot size, with their heights and the noise around them.

Every value here depends only on the pixels within `peak_halo`. Lengths are in sigmas of a spot.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array

RING = 4.0
"""The background is the median of a ring of this radius. Edges and neighbors hardly sway it."""
_WINDOW = 18.0
"""Noise and texture are sampled up to this distance, in the peak's plane."""
_PAIR = 5.0
"""Two peaks up to this far apart are one spot unless there is a dip between them."""
_TRUNCATE = 3.0
_BATCH = 1024
_DIRECTIONS = np.array([(0, np.sin(a), np.cos(a)) for a in np.arange(16) * np.pi / 8])


@dataclass(frozen=True)
class Peaks:
    """The candidates for spots in an image whose spots are bright, in raster order."""

    sigma: Array
    """A spot's size along z, y and x, in pixels."""
    smooth: Array
    """The image under the filter that matches a spot."""
    background: Array
    places: Array
    """The (n, 3) indices of the peaks."""
    height: Array
    """How far each peak rises above its background, less what an edge or a line explains."""
    noise: Array
    """The standard deviation that the pixels' noise gives each height."""
    texture: Array
    """The standard deviation of the heights nearby, which includes the noise."""


def peak_halo(sigma: Array) -> Array:
    """How many pixels along each axis decide whether a place is a peak, and its values."""
    across = 2 * _TRUNCATE + _PAIR + np.array([0, 1, 1]) * (RING + _WINDOW - _TRUNCATE)
    return np.ceil(across * sigma).astype(int) + 4


def as_bright(channel: Array, sign: int) -> Array:
    """A (z, y, x) channel as floats with bright spots. Gaps take their neighbors' value."""
    image = channel.astype(np.result_type(channel.dtype, np.float32)) * sign
    if not (finite := np.isfinite(image)).all():
        image[~finite] = 0
        sums, counts = (
            ndimage.correlate(one, np.ones((1, 3, 3))) for one in (image, finite.astype(np.uint8))
        )
        image[~finite] = (sums / np.maximum(counts, 1))[~finite]
    return image


def values_at(image: Array, places: Array) -> Array:
    """The values at (..., 3) indices, which are clipped to the image."""
    return image.take(np.ravel_multi_index(np.moveaxis(places, -1, 0), image.shape, mode="clip"))  # type: ignore[call-overload]


def find_peaks(image: Array, sigma: Array, floor: float, wanted: Array | None = None) -> Peaks:
    """The peaks that are higher than `floor`, and all those in the mask `wanted`."""
    blur = np.where(np.array(image.shape) > 1, sigma, 0)
    smooth = ndimage.gaussian_filter(image, blur, truncate=_TRUNCATE)
    sharp = smooth - ndimage.gaussian_filter(smooth, blur * (0, 1, 1), truncate=_TRUNCATE)
    ring = np.rint(_DIRECTIONS * RING * sigma).astype(int)
    footprint = np.zeros(2 * ring.max(axis=0) + 1, bool)
    footprint[*(ring + ring.max(axis=0)).T] = True
    background = ndimage.median_filter(smooth, footprint=footprint)
    rise = smooth - background
    high = rise > floor if wanted is None else (rise > floor) | (wanted & (rise > 0))
    places = np.argwhere(high & (sharp == ndimage.maximum_filter(sharp, 3)))
    grain = _grain(image)
    batches = np.split(places, range(_BATCH, len(places), _BATCH))
    height = np.concatenate([_height(image, smooth, rise, one, sigma) for one in batches])
    noise, texture = np.hstack([_spread(grain, rise, background, one, sigma) for one in batches])
    noise *= _gain(places, image.shape, blur)
    kept = _distinct(smooth, sharp, places, sigma, noise) & (height > 0)
    return Peaks(sigma, smooth, background, places[kept], height[kept], noise[kept], texture[kept])


def _grain(image: Array) -> Array:
    """The local standard deviation of white noise, by Immerkær's filter."""
    for axis in (1, 2):
        image = ndimage.correlate1d(image, np.array([1, -2, 1]) / 6**0.5, axis, mode="mirror")
    return ndimage.gaussian_filter(np.abs(image), (0, 1, 1), truncate=2) * (np.pi / 2) ** 0.5


def _gain(places: Array, shape: tuple[int, ...], blur: Array) -> Array:
    """The share of white noise that the blur leaves. It is larger at the image's borders."""
    gain = np.ones(len(places))
    for along, length, sigma in zip(places.T, shape, blur, strict=True):
        if sigma:
            size = min(length, 2 * int(_TRUNCATE * sigma + 0.5) + 1)
            weights = ndimage.gaussian_filter1d(np.eye(size), sigma, truncate=_TRUNCATE)
            inward = np.minimum(np.minimum(along, length - 1 - along), size // 2)
            gain *= np.linalg.norm(weights, axis=0)[inward]
    return gain


def _height(image: Array, smooth: Array, rise: Array, places: Array, sigma: Array) -> Array:
    """The rise of each peak, cut down where the peak is a line, an edge or a hot pixel."""
    top, height = smooth[*places.T], rise[*places.T]
    rays = np.rint(_DIRECTIONS[:, None] * np.arange(1, RING + 1)[:, None] * sigma).astype(int)
    along = values_at(smooth, places[:, None, None] + rays)
    line = along.min(axis=2).reshape(-1, 2, len(rays) // 2).min(axis=1).max(axis=1)
    height = np.minimum(height, 2 * (top - line))
    steps = np.rint(np.vstack([np.eye(3), -np.eye(3)]) * np.maximum(sigma, 1)).astype(int)
    uphill = values_at(smooth, places[:, None] + steps).max(axis=1) - top
    height = height - 2 * np.maximum(uphill, 0)
    beside = values_at(image, places[:, None] + np.rint(_DIRECTIONS[::2]).astype(int))
    spike = (image[*places.T] - beside.max(axis=1)) / np.prod(
        np.maximum((2 * np.pi) ** 0.5 * sigma, 1)[np.array(image.shape) > 1]
    )
    return np.minimum(height, 3 * (rise[*places.T] - spike))


def _spread(grain: Array, rise: Array, background: Array, places: Array, sigma: Array) -> Array:
    """The pixels' noise and the heights' spread, from the nearby places of a like brightness.

    Only dips count for the spread, so that other spots do not raise it.
    """
    grid = np.mgrid[:1, -1:1:21j, -1:1:21j].reshape(3, -1).T
    samples = places[:, None] + np.rint(grid * _WINDOW * sigma).astype(int)
    unlike = np.abs(values_at(background, samples) - background[*places.T][:, None])
    unlike[((samples < 0) | (samples >= rise.shape)).any(axis=2)] = np.inf
    like = np.isfinite(unlike) & (unlike <= np.sort(unlike, axis=1)[:, [len(grid) // 2]])
    noise = (values_at(grain, samples) * like).sum(axis=1) / like.sum(axis=1)
    dips = -values_at(rise, samples) * like
    used = dips > 0
    texture = (dips * used).sum(axis=1) / np.maximum(used.sum(axis=1), 1)
    return np.array([noise, texture * (np.pi / 2) ** 0.5], float)


def _distinct(smooth: Array, sharp: Array, places: Array, sigma: Array, noise: Array) -> Array:
    """Which peaks are not just a part of a higher one."""
    pairs = KDTree(places / sigma).query_pairs(_PAIR + 1e-6, output_type="ndarray")
    tops = smooth[*places.T]
    high, low = np.where((tops[pairs[:, 0]] >= tops[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1]).T
    middle = (places[high] + places[low]).T / 2
    between, dip = (ndimage.map_coordinates(one, middle, order=1) for one in (smooth, sharp))
    joined = (between >= tops[high]) | (sharp[*places[low].T] - dip <= 0.5 * noise[low])
    kept = np.ones(len(places), bool)
    kept[low[joined]] = False
    return kept
