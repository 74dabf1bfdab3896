"""The filters that set spots off from their background, and the noise that they leave."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array

TRUNCATE = 3.0
"""A Gaussian ends after this many sigmas."""
DIRECTIONS = np.array([(0, np.sin(a), np.cos(a)) for a in np.arange(16) * np.pi / 8])
"""Unit steps within a plane, in which the second half is opposite to the first."""
_ROWS = 32


@dataclass(frozen=True)
class Filtered:
    """A (z, y, x) image with bright spots, under the filter that matches them."""

    image: Array
    sigma: Array
    """The filter's size along z, y and x, in pixels."""
    smooth: Array
    background: Array
    """The median of a ring around each pixel, which edges and other spots hardly sway."""
    low: Array
    """The lowest two of the ring's opposite pairs, which slopes and crowds hardly sway."""

    @classmethod
    def of(cls, image: Array, sigma: Array, ring: float) -> "Filtered":
        """`ring` is the radius at which the background is read, in sigmas."""
        smooth = blurred(image, sigma)
        return cls(image, sigma, smooth, *_on_ring(smooth, DIRECTIONS[:, 1:] * ring * sigma[1:]))

    def gain(self, places: Array) -> Array:
        """The share of white noise that the filter leaves. It is larger at the image's borders."""
        gain = np.ones(len(places))
        for along, length, sigma in zip(places.T, self.image.shape, self.sigma, strict=True):
            size = min(length, 2 * int(TRUNCATE * sigma + 0.5) + 1)
            weights = ndimage.gaussian_filter1d(np.eye(size), sigma, truncate=TRUNCATE)
            inward = np.minimum(np.minimum(along, length - 1 - along), size // 2)
            gain *= np.linalg.norm(weights, axis=0)[inward]
        return gain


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


def blurred(image: Array, sigma: Array) -> Array:
    return ndimage.gaussian_filter(image, sigma * (np.array(image.shape) > 1), truncate=TRUNCATE)


def grain(image: Array) -> Array:
    """The local standard deviation of white noise, by Immerkær's filter."""
    for axis in (1, 2):
        image = ndimage.correlate1d(image, np.array([1, -2, 1]) / 6**0.5, axis, mode="mirror")
    return ndimage.gaussian_filter(np.abs(image), (0, 1, 1), truncate=2) * (np.pi / 2) ** 0.5


def values_at(image: Array, places: Array) -> Array:
    """The values at (..., 3) indices, which are clipped to the image."""
    return image.take(np.ravel_multi_index(np.moveaxis(places, -1, 0), image.shape, mode="clip"))


def around(image: Array, places: Array, steps: Array) -> Array:
    """The (n, ...) values at (..., 3) fractional steps from each of n places.

    The steps are rounded to a binary fraction, so that a tile's origin cannot change a value.
    """
    points = np.expand_dims(places, tuple(range(1, steps.ndim))) + np.rint(steps * 64) / 64
    return ndimage.map_coordinates(image, np.moveaxis(points, -1, 0), order=1, mode="mirror")


def _on_ring(smooth: Array, ring: Array) -> Array:
    """The `background` and the `low` of the 16 values on a ring around each pixel.

    The values are interpolated, since a ring of whole pixels would turn steep edges into bumps.
    """
    corners, shares = np.floor(ring).astype(int), (ring % 1).astype(smooth.dtype)
    pad, found = np.abs(corners).max() + 1, np.empty((2, *smooth.shape), smooth.dtype)
    for z, plane in enumerate(smooth):
        padded = np.pad(plane, pad, "symmetric")
        for top in range(0, len(plane), _ROWS):
            rows, columns = plane[top : top + _ROWS].shape
            values = np.empty((rows, columns, len(ring)), smooth.dtype)
            for n, ((y, x), (down, right)) in enumerate(zip(corners + pad, shares, strict=True)):
                part = padded[top + y : top + y + rows + 1, x : x + columns + 1]
                part = part[:-1] + down * (part[1:] - part[:-1])
                values[..., n] = part[:, :-1] + right * (part[:, 1:] - part[:, :-1])
            pairs = np.sort(values[..., :8] + values[..., 8:])
            values.sort()
            found[0, z, top : top + rows] = sum(values[..., n] for n in range(6, 10)) / 4
            found[1, z, top : top + rows] = (pairs[..., 0] + pairs[..., 1]) / 4
    return found
