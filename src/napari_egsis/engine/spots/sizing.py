"""Learn from the dabs which channel has the spots, whether they are bright, and their size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.spots.filters import DIRECTIONS, Filtered, around, as_bright
from napari_egsis.engine.spots.peaks import find_peaks
from napari_egsis.engine.spots.regions import near, owners, slack
from napari_egsis.errors import InputError

Dab = tuple[Array, Array]
"""An image's (channel, z, y, x) pixels, and the (n, 3) indices of a dab on it."""

_STEP = 2**0.25
"""Sizes are whole powers of this factor, in pixels."""
_LARGEST = 18
_RINGS = (3.5, 5.0)
"""A narrow ring follows a texture better, and a wide one takes less from the spot's height."""
_CLEAR = 4.0
"""A dab is on a spot if a peak there is this many times the noise and the texture."""


@dataclass(frozen=True)
class Filter:
    """One way to look for spots, with its sizes as powers of `_STEP`."""

    channel: int
    sign: int
    wide: int
    deep: int = 0
    ring: float = _RINGS[0]

    def sigma(self, spacing: Array) -> Array:
        """The size in pixels along z, y and x. `wide` counts along the plane's finer axis."""
        across = _STEP**self.wide * spacing[1:].min() / spacing[1:]
        return np.maximum([_STEP**self.deep, *across], 0.5)


def learn_filter(dabs: Sequence[Dab], spacing: Array) -> Filter:
    """The filter under which the dabbed spots stand out most from their noise and texture.

    The search climbs from the smallest size at which enough dabs are on clear peaks, so that a
    spot wins over the nucleus that it lies in.
    """

    @cache
    def measured(one: Filter) -> Array:
        return np.transpose([_clearest(*dab, one, one.sigma(spacing)) for dab in dabs])

    def merit(one: Filter) -> float:
        ratio, width = measured(one)
        # A filter that is wider than the spots' short axis would join close pairs.
        excess = max(-np.log(np.median(width[ratio > 0]) * 1.05), 0) if ratio.any() else 0
        # In a harmonic mean, a dab on a bright clump cannot outweigh those on single spots.
        return -np.log(np.mean(1 / np.maximum(ratio, _CLEAR - 1))) - excess

    starts: dict[Filter, bool] = {}
    for wide in range(0, _LARGEST, 2):
        last = any(starts.values())
        for channel, sign in product(range(len(dabs[0][0])), (1, -1)):
            one = Filter(channel, sign, wide)
            if (clear := measured(one)[0] > _CLEAR).any():
                starts[one] = clear.mean() >= 0.4
        if last:
            break
    if not starts:
        raise InputError(
            "No dab is on a spot that stands out from its surroundings. Dab a few clear spots, "
            "and check that their channel is chosen."
        )
    best = max(starts, key=lambda one: (starts[one], np.log1p(measured(one)[0]).mean()))
    stacked = any(pixels.shape[1] > 1 for pixels, _ in dabs)
    while True:
        moves = [replace(best, wide=best.wide + n) for n in (0, -1, 1, 2)]
        moves += [replace(best, ring=ring) for ring in _RINGS]
        moves += [replace(best, deep=best.deep + n) for n in (-2, 2, 6) if stacked]
        moves = [one for one in moves if 0 <= one.wide <= _LARGEST and -4 <= one.deep <= _LARGEST]
        if (step := max(moves, key=merit)) == best:
            return best
        best = step


def _clearest(pixels: Array, dab: Array, one: Filter, sigma: Array) -> tuple[float, float]:
    """The height over noise and texture of a dab's highest peak, and its short axis in sigmas."""
    reach = np.ceil(slack(sigma) + sigma * (2, 16, 16)).astype(int)
    start, stop = np.maximum(dab.min(axis=0) - reach, 0), dab.max(axis=0) + reach + 1
    image = as_bright(pixels[one.channel][*map(slice, start, stop)], one.sign)
    filtered, marked = Filtered.of(image, sigma, one.ring), np.zeros(image.shape, bool)
    marked[*(dab - start).T] = True
    peaks = find_peaks(filtered, np.inf, near(marked, sigma))
    height = peaks.height * (owners(peaks.places, [dab - start], sigma) == 0)
    if not height.any():
        return 0.0, 0.0
    best = height.argmax()
    # The texture is known less well than the noise. The last term serves an image without noise.
    spread = max(peaks.noise[best], peaks.texture[best] / 1.15, np.ptp(image) / 10_000)
    place, low = peaks.places[[best]], filtered.background[*peaks.places[best]]
    sides = around(filtered.smooth, place, 1.5 * DIRECTIONS * sigma).reshape(2, -1).mean(axis=0)
    share = np.clip((sides.min() - low) / (filtered.smooth[*place[0]] - low), 0.35, 0.99)
    return height[best] / spread, np.sqrt(1.5**2 / (-2 * np.log(share)) - 1)
