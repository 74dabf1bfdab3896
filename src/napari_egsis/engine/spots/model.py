"""What a few dabs teach about spots, and the search for all such spots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.spots.peaks import RING, Peaks, as_bright, find_peaks, peak_halo
from napari_egsis.engine.spots.regions import DAB, dabs_of, obeying, outline, owners, slack
from napari_egsis.engine.spots.sizing import learn_shape
from napari_egsis.errors import InputError

_OVER_NOISE, _OVER_TEXTURE = 5.0, 4.5
"""A spot is at least this many standard deviations high."""
_MOST_DABS = 12
"""The size is learnt from at most this many dabs."""


@dataclass(frozen=True)
class SpotModel:
    """A matched filter for spots, with a threshold that follows the local noise and texture."""

    channel: int
    sign: int
    """1 for bright spots, and -1 for dark ones."""
    sigma: tuple[float, ...]
    """A spot's size along z, y and x, in the unit of `spacing`."""
    spacing: tuple[float, ...]
    """The pixel size of the examples."""
    floor: float
    """The least height of a spot under the filter, in stored intensities."""
    over_texture: float
    """The least height of a spot, in standard deviations of the texture around it."""

    @classmethod
    def fit(cls, examples: Sequence[tuple[Array, Array]], spacing: Sequence[float]) -> Self:
        """Learn from (channel, z, y, x) pixels and their (z, y, x) seeds."""
        marked = [(pixels, seeds, dabs_of(seeds)) for pixels, seeds in examples]
        dabs = [(pixels, dab) for pixels, _, own in marked for dab in own]
        if not dabs:
            raise InputError("There are no dabs. Paint 2 on about five spots.")
        steps = np.array(spacing, float)
        channel, sign, sigma = learn_shape(dabs[:: -(-len(dabs) // _MOST_DABS)], steps)
        dabbed, refused = [], [0.0]
        for pixels, seeds, own in marked:
            peaks = find_peaks(as_bright(pixels[channel], sign), sigma, np.inf, _near(seeds, sigma))
            struck = seeds[*peaks.places.T] == BACKGROUND
            refused += peaks.height[struck].tolist()
            owner = np.where(struck, -1, owners(peaks.places, own, sigma)) if own else np.zeros(0)
            for number in np.unique(owner[owner >= 0]):
                best = np.argmax(peaks.height * (owner == number))
                dabbed.append((peaks.height[best], peaks.noise[best], peaks.texture[best]))
        if not dabbed:
            raise InputError("No dab is on the peak of a spot. Dab a few clear spots.")
        floor, over_texture = _thresholds(np.array(dabbed), np.array(refused))
        size = tuple(float(f"{one:.4g}") for one in sigma * steps)
        return cls(channel, sign, size, tuple(steps.tolist()), floor, over_texture)

    @property
    def halo(self) -> tuple[int, ...]:
        """The pixels that `detect` must see around a tile, at the examples' pixel size."""
        return self.halo_at(self.spacing)

    def halo_at(self, spacing: Sequence[float]) -> tuple[int, ...]:
        """The pixels along z, y and x that `detect` must see around a tile of this pixel size."""
        sigma = self._in_pixels(spacing)
        reach = peak_halo(sigma) + DAB + np.ceil(slack(sigma)) + np.ceil(RING * sigma)
        return tuple(reach.astype(int).tolist())

    def detect(
        self, pixels: Array, seeds: Array | None, spacing: Sequence[float], sensitivity: float = 0.0
    ) -> tuple[Array, Array]:
        """The spots' (z, y, x) labels, and the (n, 3) peak of each label, in raster order.

        A `sensitivity` above 0 accepts fainter spots, and one below 0 only clearer ones.
        """
        if self.channel >= len(pixels):
            raise InputError(
                f"The spots were dabbed in channel {self.channel + 1}, but this image has only "
                f"{len(pixels)}. Use images with the same channels."
            )
        sigma, floor = self._in_pixels(spacing), self.floor * 3.0**-sensitivity
        wanted = None if seeds is None else _near(seeds * (seeds > BACKGROUND), sigma)
        peaks = find_peaks(as_bright(pixels[self.channel], self.sign), sigma, floor, wanted)
        accepted = (peaks.height > floor) & self._stand_out(peaks, sensitivity)
        places = peaks.places[accepted] if seeds is None else obeying(peaks, accepted, seeds)
        return outline(peaks, places, seeds), places

    def _stand_out(self, peaks: Peaks, sensitivity: float) -> Array:
        # Noise alone passes a threshold that is much lower, so that one moves least.
        noise = _OVER_NOISE * 1.4**-sensitivity * peaks.noise
        return peaks.height > np.maximum(noise, self.over_texture * 2**-sensitivity * peaks.texture)

    def _in_pixels(self, spacing: Sequence[float]) -> Array:
        return np.maximum(np.divide(self.sigma, spacing), 0.5)


def _near(seeds: Array, sigma: Array) -> Array:
    """The pixels at which a peak can belong to a stroke."""
    return ndimage.maximum_filter(seeds > 0, 2 * slack(sigma).astype(int) + 1)


def _thresholds(dabbed: Array, refused: Array) -> tuple[float, float]:
    """The floor and the multiple of the texture, from the peaks that the strokes lie on."""
    height, noise, texture = dabbed.T
    if (clear := height > 4 * noise).any():
        height, texture = height[clear], texture[clear]
    floor = min(0.2 * np.median(height), 0.7 * height.min())
    floor = max(floor, 1.05 * refused[refused < height.min() / 1.05].max(initial=0))
    ratio = np.median(height / np.maximum(texture, height / 1000))
    return float(f"{floor:.4g}"), round(float(np.clip(0.5 * ratio, 3, _OVER_TEXTURE)), 2)
