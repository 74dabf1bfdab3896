"""What a channel looks like whatever its exposure, to tell images of another kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.pyramid import PLANES
from napari_egsis.engine.image.intensity import arcsinh

_NOISE = (0.118, 0.053, 0.025, 0.012)
"""The deviation of each band, in white noise of deviation 1."""
_FEWEST = 36
"""The coarsest band needs so many samples."""


@dataclass(frozen=True)
class Texture:
    """It is measured in four bands, which are 2, 4, 8 and 16 pixels wide."""

    amplitudes: tuple[float, ...]
    """The binary logarithm of each band's amplitude, less their mean. Noise is left out."""
    polarities: tuple[float, ...]
    """From -1, for dark things on a bright ground, to 1, for bright things on a dark one.

    There is one for each band, and a last one for the values themselves.
    """

    @classmethod
    def of(
        cls, windows: Sequence[tuple[Array, Array]], quantiles: Array, contrast: float, noise: float
    ) -> Self | None:
        """None for an image that is too small or constant.

        Each window has some planes at half resolution, around 0, and where those have data.
        """
        if not contrast:
            return None
        bands = list(
            map(np.concatenate, zip(*(_bands(*w, contrast) for w in windows), strict=True))
        )
        if len(bands[-1]) < _FEWEST:
            return None
        amplitudes, polarities = [], []
        for band, share in zip(bands, _NOISE, strict=True):
            squares = band * band
            energy = float(squares.mean()) + 1e-12
            amplitudes.append(np.log2(max(energy - (share * noise / contrast) ** 2, energy / 100)))
            polarities.append(float((squares * band).sum() / ((squares * abs(band)).sum() + 1e-12)))
        darker, _, brighter = np.diff(quantiles)
        polarities.append(float((brighter - darker) / (np.ptp(quantiles) or 1)))
        return cls(
            tuple((np.subtract(amplitudes, np.mean(amplitudes)) / 2).tolist()), tuple(polarities)
        )

    def distance(self, other: "Texture") -> float:
        amplitudes = np.abs(np.subtract(self.amplitudes, other.amplitudes))
        polarities = np.abs(np.subtract(self.polarities, other.polarities))[: len(amplitudes)]
        return float(np.mean(amplitudes + polarities))

    @property
    def polarity(self) -> float:
        """Of the two middle bands. The finest is noisy, and the coarsest shows the crowding."""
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
    """The values are compressed first, so that a few very bright things do not decide."""
    values, found = arcsinh((values / np.float32(contrast)).clip(-100, 100)), []
    for level in range(1, len(_NOISE) + 1):
        values = PLANES.pooled(values, max(level - 1, 1), level)
        found.append((values - PLANES.smooth(values, level, 1.5))[kept])
        kept = kept[:, ::2, ::2]
    return found
