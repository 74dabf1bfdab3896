"""Learn from the dabs which channel has the spots, whether they are bright, and their size."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from napari_egsis.core.arrays import Array
from napari_egsis.engine.spots.peaks import as_bright, find_peaks
from napari_egsis.engine.spots.regions import owners, slack
from napari_egsis.errors import InputError

Dab = tuple[Array, Array]
"""An image's (channel, z, y, x) pixels, and the (n, 3) indices of a dab on it."""

_SIGMAS = 2 ** np.arange(0, 4.1, 0.5)
"""The sizes that are tried, in pixels of the plane's finer axis."""
_CLEAR = 4.0
"""A dab is on a spot if a peak there is this many times the noise and the texture."""
_SMALLEST = 0.5


def learn_shape(dabs: Sequence[Dab], spacing: Array) -> tuple[int, int, Array]:
    """The spots' channel, their sign, and their sigma in pixels along z, y and x.

    The smallest size at which most dabs are on clear peaks decides, and the one after it, so that
    a spot wins over the nucleus that it lies in.
    """
    aspect = spacing[1:].min() / spacing
    tried: list[tuple[bool, float, int, int, Array, list[tuple[Array, Array]]]] = []
    for size in _SIGMAS:
        last = any(most for most, *_ in tried)
        sigma = np.maximum(size * aspect, 0.7)
        for channel, sign in product(range(len(dabs[0][0])), (1, -1)):
            best = [_clearest(pixels[channel], sign, dab, sigma) for pixels, dab in dabs]
            clear = [
                (p[channel], b[1]) for (p, _), b in zip(dabs, best, strict=True) if b[0] > _CLEAR
            ]
            score = np.mean([np.log1p(ratio) for ratio, _ in best])
            if clear:
                tried.append((2 * len(clear) > len(dabs), score, channel, sign, sigma, clear))
        if last:
            break
    if not tried:
        raise InputError(
            "No dab is on a spot that stands out from its surroundings. Dab a few clear spots, "
            "and check that their channel is chosen."
        )
    *_, channel, sign, sigma, clear = max(tried, key=lambda one: one[:2])
    for _ in range(3):
        sigma = np.median([_width(image, sign, at, sigma, aspect) for image, at in clear], axis=0)
    return channel, sign, sigma


def _around(channel: Array, sign: int, places: Array, reach: Array) -> tuple[Array, Array]:
    """A bright crop that reaches this far beyond the places, and its first corner."""
    reach = np.ceil(reach).astype(int)
    start, stop = np.maximum(places.min(axis=0) - reach, 0), places.max(axis=0) + reach + 1
    return as_bright(channel[*map(slice, start, stop)], sign), start


def _clearest(channel: Array, sign: int, dab: Array, sigma: Array) -> tuple[float, Array]:
    """The highest peak at a dab: its height over the noise and texture, and its place."""
    image, start = _around(channel, sign, dab, slack(sigma) + sigma * (1, 14, 14))
    wanted = np.zeros(image.shape, bool)
    reach = slack(sigma).astype(int)
    low, high = np.maximum((dab - start).min(axis=0) - reach, 0), (dab - start).max(axis=0) + reach
    wanted[*map(slice, low, high + 1)] = True
    peaks = find_peaks(image, sigma, np.inf, wanted)
    height = peaks.height * (owners(peaks.places, [dab - start], sigma) == 0)
    if not height.any():
        return 0.0, dab[0]
    best = height.argmax()
    # The last term stands for the noise in an image that has none.
    spread = max(peaks.noise[best], peaks.texture[best], height[best] / 1000)
    return height[best] / spread, peaks.places[best] + start


def _width(channel: Array, sign: int, place: Array, sigma: Array, aspect: Array) -> Array:
    """The sigma of the Gaussian on a sloping background that fits the spot at a place."""
    image, start = _around(channel, sign, place[None], 3 * sigma + (0, 1, 1))
    stride = np.maximum(sigma // 2, 1).astype(int)
    offsets = np.indices(image.shape)[:, *(slice(None, None, n) for n in stride)].reshape(3, -1).T
    values = image[*offsets.T].astype(float)
    values = (values - values.mean()) / (np.ptp(values) or 1)
    offsets = (offsets + start - place) / sigma
    plane = np.linalg.qr(np.c_[np.ones(len(values)), offsets[:, np.array(image.shape) > 1]])[0]

    def misfit(guess: Array) -> Array:
        spot = np.exp(-0.5 * (((offsets - guess[:3]) / guess[[3, 4, 4]]) ** 2).sum(axis=1))
        left = guess[5] * spot - values
        return left - plane @ (plane.T @ left)

    bounds = (-1.5, -1.5, -1.5, 0.4, 0.4, 0), (1.5, 1.5, 1.5, 2.5, 2.5, 2)
    fitted = least_squares(misfit, (0, 0, 0, 1, 1, 0.7), bounds=bounds, ftol=1e-3).x
    width = sigma * fitted[[3, 4, 4]]
    if len(channel) == 1:
        width[0] = width[1:].max() * aspect[0]
    return np.maximum(width, _SMALLEST)
