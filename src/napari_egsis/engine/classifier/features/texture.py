"""A channel's texture, which does not depend on exposure and so reveals images of another kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.pyramid import PLANES
from napari_egsis.engine.image.intensity import arcsinh

_NOISE = (0.118, 0.053, 0.025, 0.012)
"""The deviation of each band, in white noise of deviation 1."""
_FEWEST = 36
"""The coarsest band needs at least this many samples."""


@dataclass(frozen=True)
class Texture:
    """A texture, measured in four frequency bands that are 2, 4, 8 and 16 pixels wide."""

    amplitudes: Annotated[tuple[float, ...], Field(min_length=4, max_length=4)]
    """The binary logarithm of each band's amplitude without noise, minus their mean."""
    polarities: Annotated[tuple[float, ...], Field(min_length=5, max_length=5)]
    """Each band's skew and then the values', from -1 for dark objects to 1 for bright ones."""

    @classmethod
    def of(
        cls, windows: Sequence[tuple[Array, Array]], quantiles: Array, contrast: float, noise: float
    ) -> Self | None:
        """Measure the texture. An image that is too small or constant has none.

        Each window is some centred planes at half resolution, and a mask of where they have data.
        """
        if not contrast:
            return None
        parts = (_bands(*window, contrast) for window in windows)
        bands = list(map(np.concatenate, zip(*parts, strict=True)))
        if len(bands[-1]) < _FEWEST:
            return None
        amplitudes, polarities = np.empty(4), np.empty(5)
        for k, (band, share) in enumerate(zip(bands, _NOISE, strict=True)):
            squares = band * band
            energy = float(squares.mean()) + 1e-12
            amplitudes[k] = np.log2(max(energy - (share * noise / contrast) ** 2, energy / 100))
            polarities[k] = (squares * band).sum() / ((squares * abs(band)).sum() + 1e-12)
        darker, _, brighter = np.diff(quantiles)
        polarities[-1] = (brighter - darker) / (np.ptp(quantiles) or 1)
        amplitudes = (amplitudes - amplitudes.mean()) / 2
        return cls(tuple(amplitudes.tolist()), tuple(polarities.tolist()))

    def distance(self, other: "Texture") -> float:
        amplitudes = np.abs(np.subtract(self.amplitudes, other.amplitudes))
        polarities = np.abs(np.subtract(self.polarities, other.polarities))[: len(amplitudes)]
        return float(np.mean(amplitudes + polarities))

    @property
    def polarity(self) -> float:
        """The two middle bands' polarity. The finest is noisy, and the coarsest shows crowding."""
        return (self.polarities[1] + self.polarities[2]) / 2

    @property
    def blur(self) -> float:
        """By how many octaves the finest band is weaker than the next. Crowding hardly moves it."""
        return self.amplitudes[1] - self.amplitudes[0]

    @property
    def sharpness(self) -> float:
        """The binary logarithm of the two fine bands' amplitude over the coarsest one's."""
        return (self.amplitudes[0] + self.amplitudes[1]) / 2 - self.amplitudes[-1]


def _bands(values: Array, kept: Array, contrast: float) -> list[Array]:
    """Band-pass the values, after compressing them so that a few bright spots do not dominate."""
    values, found = arcsinh((values / np.float32(contrast)).clip(-100, 100)), []
    for level in range(1, len(_NOISE) + 1):
        values = PLANES.pooled(values, max(level - 1, 1), level)
        found.append((values - PLANES.smooth(values, level, 1.5))[kept])
        kept = kept[:, ::2, ::2]
    return found
