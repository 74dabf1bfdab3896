"""What a few dabs teach about spots, and the search for all such spots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.spots import regions
from napari_egsis.engine.spots.filters import Filtered, as_bright
from napari_egsis.engine.spots.peaks import Peaks, find_peaks, peak_halo
from napari_egsis.engine.spots.sizing import learn_filter
from napari_egsis.engine.spots.thresholds import learn_thresholds
from napari_egsis.errors import InputError

_MOST_DABS = 12
"""The size is learnt from at most this many dabs."""


@dataclass(frozen=True)
class SpotModel:
    """A matched filter for spots, with a threshold that follows the local noise and texture."""

    channel: int
    sign: int
    """1 for bright spots, and -1 for dark ones."""
    sigma: tuple[float, ...]
    """The filter's size along z, y and x, in the unit of `spacing`."""
    ring: float
    """The distance from a spot at which its background is read, in sigmas."""
    spacing: tuple[float, ...]
    """The pixel size of the examples."""
    floor: float
    """The least height of a spot under the filter, in stored intensities."""
    over_noise: float
    """The least height of a spot, in standard deviations of the pixels' noise under the filter."""
    over_texture: float
    """The least height of a spot, in standard deviations of the texture around it."""

    @classmethod
    def fit(cls, examples: Sequence[tuple[Array, Array]], spacing: Sequence[float]) -> Self:
        """Learn from (channel, z, y, x) pixels and their (z, y, x) seeds."""
        marked = [(pixels, seeds, regions.dabs_of(seeds)) for pixels, seeds in examples]
        dabs = [(pixels, dab) for pixels, _, own in marked for dab in own]
        if not dabs:
            raise InputError("There are no dabs. Paint 2 on about five spots.")
        steps = np.array(spacing, float)
        best = learn_filter(dabs[:: -(-len(dabs) // _MOST_DABS)], steps)
        sigma, found, dabbed, refused = best.sigma(steps), [], [], []
        for pixels, seeds, own in marked:
            filtered = Filtered.of(as_bright(pixels[best.channel], best.sign), sigma, best.ring)
            peaks = find_peaks(filtered, 0.0)
            values = np.c_[peaks.height, peaks.noise, peaks.texture]
            struck = seeds[*peaks.places.T] == BACKGROUND
            owner = np.where(struck, -1, regions.owners(peaks.places, own, sigma) if own else -1)
            dabbed += [values[np.argmax(peaks.height * (owner == n))] for n in set(owner) - {-1}]
            found += list(values[~struck])
            refused += list(peaks.height[struck])
        if not dabbed:
            raise InputError("No dab is on the peak of a spot. Dab a few clear spots.")
        size = sigma * steps
        if all(pixels.shape[1] == 1 for pixels, _ in dabs):
            size[0] = size[1:].min()  # A plane shows no depth, so the spots are taken as round.
        thresholds = learn_thresholds(np.array(dabbed), np.array(found), np.array(refused))
        sizes, unit = tuple(float(f"{one:.4g}") for one in size), tuple(steps.tolist())
        return cls(best.channel, best.sign, sizes, best.ring, unit, *thresholds)

    def halo_at(self, spacing: Sequence[float]) -> tuple[int, ...]:
        """The pixels along z, y and x that `detect` must see around a tile of this pixel size."""
        sigma = self._in_pixels(spacing)
        reach = peak_halo(sigma, self.ring) + regions.halo(sigma)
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
        filtered = Filtered.of(as_bright(pixels[self.channel], self.sign), sigma, self.ring)
        wanted = None if seeds is None else regions.near(seeds > BACKGROUND, sigma)
        peaks = find_peaks(filtered, floor, wanted)
        accepted = (peaks.height > floor) & self._stand_out(peaks, sensitivity)
        places = peaks.places[accepted]
        if seeds is not None:
            places = regions.obeying(filtered, peaks, accepted, seeds)
        return regions.outline(filtered, places, seeds), places

    def _stand_out(self, peaks: Peaks, sensitivity: float) -> Array:
        # Noise alone passes a threshold that is much lower, so that one moves least.
        noise = self.over_noise * 1.4**-sensitivity * peaks.noise
        return peaks.height > np.maximum(noise, self.over_texture * 2**-sensitivity * peaks.texture)

    def _in_pixels(self, spacing: Sequence[float]) -> Array:
        return np.maximum(np.divide(self.sigma, spacing), 0.5)
