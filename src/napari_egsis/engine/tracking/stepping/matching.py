"""Find a piece of one frame in another, by normalised cross-correlation under a mask.

See Padfield, "Masked object registration in the Fourier domain", 2012.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.shapes import ObjectMask

RIM = 0.5
"""A template includes this much of an object's surroundings, in thicknesses."""
_DETAIL = 6
"""A thick object is matched on blocks of pixels, of which this many span its thickness."""
_MIN_CORRELATION = 0.4


@dataclass(frozen=True, eq=False)
class Matches:
    shifts: Array
    """The (match, axis) offsets from the template's own place."""
    correlation: Array
    """The normalised correlation of each match, up to 1."""
    contrast: Array
    """The logarithm of the pattern's amplitude at each match."""


@dataclass(frozen=True, eq=False)
class MatchTemplate:
    window: Window
    blocks: Array
    spacing: Array
    weights: Array
    pattern: Array
    """The weighted (channel, ...) values, with a mean of 0 and a norm of 1."""
    contrast: float

    @classmethod
    def of(cls, pixels: Array, shape: ObjectMask, ignored: ObjectMask | None = None) -> Self:
        """Cut out a shape's template, without `ignored` neighbors that will not move with it."""
        rim, spacing = max(RIM * shape.thickness, 2.0), shape.spacing
        window = shape.around(rim, pixels.shape[1:])
        used = shape.depth(window) > -rim
        if ignored:
            used &= ~ignored.within(window)
        blocks = np.clip(shape.thickness / _DETAIL // spacing, 1, window.shape).astype(int)
        counts = np.array(window.shape) // blocks
        weights = _blocks(used[None].astype(np.float32), 0 * counts, counts, blocks)[0]
        values = _blocks(pixels, np.array(window.starts), counts, blocks)
        axes = tuple(range(1, values.ndim))
        values -= (values * weights).sum(axes, keepdims=True) / max(weights.sum(), 1e-6)
        norm = np.sqrt(np.sum(weights * values**2))
        norm = max(norm, 1e-6)
        contrast = float(np.log(norm / np.sqrt(max(weights.sum(), 1e-6))))
        return cls(window, blocks, spacing, weights, weights * values / norm, contrast)

    def matches(self, pixels: Array, shift: Array, reach: float, faintest: float) -> Matches:
        """The local maxima of the correlation, within `reach` of a `shift`."""
        steps, own = self.blocks * self.spacing, np.array(self.weights.shape)
        margin = np.minimum(np.ceil(reach / steps), pixels.shape[1:] // self.blocks).astype(int) + 1
        first = np.rint(shift / self.spacing).astype(int) - margin * self.blocks
        values = _blocks(pixels, self.window.starts + first, own + 2 * margin, self.blocks)
        fit, spread = self._correlate(values, 2 * margin + 1)
        correlation = fit / spread
        peaks = correlation == ndimage.maximum_filter(correlation, 3, mode="constant", cval=np.inf)
        peaks &= fit > np.exp(faintest) * np.sqrt(self.weights.sum())
        found = np.argwhere(peaks & (correlation > _MIN_CORRELATION))
        heights, places = correlation[*found.T], found.astype(float)
        for axis, move in enumerate(np.eye(len(own), dtype=int)):
            low, high = correlation[*(found - move).T], correlation[*(found + move).T]
            places[:, axis] += (high - low) / np.maximum(4 * heights - 2 * (low + high), 1e-6)
        contrast = np.log(fit[*found.T] / np.sqrt(self.weights.sum()))
        return Matches(first * self.spacing + places * steps, heights, contrast)

    def _correlate(self, values: Array, lags: Array) -> tuple[Array, Array]:
        """At each lag, the product with the pattern, and the norm of the values under it."""
        axes = tuple(range(1, values.ndim))
        sizes = [fft.next_fast_len(n, real=True) for n in values.shape[1:]]
        values = values - values.mean(axes, keepdims=True)
        parts, count = (values, np.sum(values**2, 0)[None], self.pattern, self.weights[None]), 0
        padded = np.zeros((2 * len(values) + 2, *sizes), np.float32)
        for part in parts:  # One transform of all takes half as long as one of each.
            padded[count : (count := count + len(part)), *map(slice, part.shape[1:])] = part
        spectra, n = fft.rfftn(padded, axes=axes), len(values)
        image, squares, pattern, weights = (
            spectra[:n],
            spectra[n : n + 1],
            spectra[n + 1 : -1],
            spectra[-1:],
        )
        products = np.sum(image * pattern.conj(), 0)[None], squares * weights.conj()
        sums = fft.irfftn(np.concatenate([*products, image * weights.conj()]), sizes, axes)
        sums = sums[:, *map(slice, lags)]
        variance = sums[1] - np.sum(sums[2:] ** 2, 0) / max(self.weights.sum(), 1e-6)
        return sums[0], np.sqrt(np.maximum(variance, 1e-4 * sums[1].max() + 1e-6))


def _blocks(pixels: Array, corner: Array, counts: Array, blocks: Array) -> Array:
    """The means of `counts` blocks. Past the frame, its outermost pixels are repeated."""
    stops = corner + counts * blocks
    if corner.min() >= 0 and (stops <= pixels.shape[1:]).all():
        values = pixels[:, *map(slice, corner.tolist(), stops.tolist())].copy()
    else:
        spans = zip(corner, stops, pixels.shape[1:], strict=True)
        places = (np.clip(np.arange(start, stop), 0, end - 1) for start, stop, end in spans)
        values = pixels[np.ix_(np.arange(len(pixels)), *places)]
    if blocks.max() == 1:
        return values
    split = values.reshape(len(values), *np.column_stack([counts, blocks]).ravel())
    return np.asarray(split.mean(axis=tuple(range(2, split.ndim, 2))))
