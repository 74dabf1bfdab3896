"""Learn how high a spot must be. Users dab the brighter spots, so their height only bounds it."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array

_OVER_NOISE, _OVER_TEXTURE = 4.9, 4.0
"""A spot is at least this many standard deviations high."""
_BIN = 0.04
"""The step of the histogram of the heights' logarithms."""


def learn_thresholds(dabbed: Array, found: Array, refused: Array) -> list[float]:
    """The floor, and the multiples of the noise and of the texture.

    `dabbed` and `found` have the height, noise and texture of the dabbed peaks and of all peaks.
    `refused` has the heights under the background strokes.
    """
    clear = dabbed[:, 0] > _OVER_NOISE * dabbed[:, 1]
    height, noise, texture = (dabbed[clear] if clear.any() else dabbed).T
    # Where the texture is far above the noise, its specks should count in no part of an image.
    floor = np.clip(3.5 * np.median(texture), *np.median(height) * np.array([0.02, 0.17]))
    floor = min(floor, 0.7 * height.min())
    floor = max(floor, 1.05 * refused[refused < height.min() / 1.05].max(initial=0))
    # The texture at the dabs is known better than at any one place, so it bounds the threshold too.
    usual = np.minimum((_OVER_TEXTURE + 0.5) * texture, 0.6 * height) / np.maximum(
        noise, height / 1000
    )
    multiples = np.array([max(_OVER_NOISE, np.median(usual)), _OVER_TEXTURE])
    margins, own = (
        one[:, 0] / np.maximum((one[:, 1:] * multiples).max(axis=1), floor)
        for one in (found, np.c_[height, noise, texture])
    )
    multiples *= _into_gap(margins[margins > 1], np.median(own))
    return [float(f"{one:.4g}") for one in (floor, *multiples)]


def _into_gap(margins: Array, typical: float) -> float:
    """The factor that moves the threshold into a gap below the spots, if the peaks have one.

    `margins` are the peaks' heights over the threshold, and `typical` is that of a dabbed one.
    """
    counts = np.bincount((np.log(margins) / _BIN).astype(int), minlength=1).astype(float)
    density = 5 * ndimage.gaussian_filter1d(counts, 2)
    valley = density[: max(int(np.log(0.8 * typical) / _BIN), 1)].argmin()
    # Noise of a few photons has a long tail, which falls away before the spots begin.
    if min(density[0], density[valley:].max()) > 3 * density[valley] + 3:
        return np.exp(_BIN * (valley + 0.5))
    return np.clip(0.7 * np.quantile(margins, 0.1), 1, 1.3) if len(margins) else 1.0
