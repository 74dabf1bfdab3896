"""What is measured on a whole image, so that no tile has statistics of its own."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from napari_egsis.engine.classifier.pyramid import Pyramid
from napari_egsis.engine.classifier.scene import Scene
from napari_egsis.engine.classifier.windows import Window
from napari_egsis.engine.compiled import Array

_WHOLE = 2**22
"""An image with more pixels is measured on windows that are spread evenly over it."""
_WINDOW, _WINDOWS = (16, 192, 192), 48
_SAMPLES = 20_000
_PLAIN = 12
"""Contrast of so many times the noise counts in full, and debris with more counts no more."""
_QUANTILES = (0.005, 0.2, 0.8, 0.995)
_LIMIT = 16
"""Values are clipped at so many times the contrast beyond the usual ones."""


@dataclass(frozen=True)
class Statistics:
    """Of one channel."""

    quantiles: tuple[float, ...]
    contrast: float
    """The usual range of values across an edge, however few edges there are."""
    edges: float
    """Much the same, without what a smooth slope adds."""
    noise: float

    @classmethod
    def of(cls, scene: Scene, channel: int) -> Self:
        windows = (scene.read(channel, window) for window in _sample(scene.shape))
        parts = [_measured(raw, scene.pyramid) for raw in windows if np.isfinite(raw).any()]
        if not parts:
            return cls((0.0,) * len(_QUANTILES), 0.0, 0.0, 0.0)
        levels, ranges, bands, steps = map(np.concatenate, zip(*parts, strict=True))
        noise = max(_noise(steps), float(ranges.max()) / 1e4)
        quantiles = tuple(np.quantile(levels, _QUANTILES).tolist())
        return cls(quantiles, _usual(ranges, noise), _usual(bands, noise), noise)

    @property
    def clarity(self) -> float:
        """The ratio of contrast to noise."""
        return self.contrast / self.noise if self.noise else 0.0


@dataclass(frozen=True)
class Stain:
    """What the fit knows of a channel."""

    dark_background: bool
    clarity: float


@dataclass(frozen=True)
class Exposure:
    """Brings one channel of one image to a background of 0 and a usual contrast of 1."""

    background: float
    contrast: float
    low: float
    high: float
    """On the new scale, the ends of all but the rarest values."""

    @classmethod
    def of(cls, found: Statistics, stain: Stain) -> Self:
        """An image with far less clarity than the fit's is not stretched: it may be empty."""
        low, dark, bright, high = found.quantiles
        least = np.clip(0.3 * stain.clarity, min(0.75 * stain.clarity, 8), 25) * found.noise
        contrast = max(found.contrast, float(least)) or 1.0
        if found.edges < max(0.1 * least, 0.05 * (bright - dark)):  # All that shows is shading.
            contrast = max(contrast, 8 * (high - low))
        zero = dark if stain.dark_background else bright
        return cls(zero, contrast, (low - zero) / contrast, (high - zero) / contrast)

    def apply(self, raw: Array) -> Array:
        """Values that are not finite become background, and a hot pixel joins its neighbors."""
        values = np.empty(raw.shape, np.float32)
        for plane, out in zip(raw, values, strict=True):
            with np.errstate(over="ignore"):
                np.subtract(plane, self.background, out=out, dtype=np.float32)
                out /= self.contrast
            if raw.dtype.kind == "f":
                out[~np.isfinite(plane)] = 0
            np.clip(out, self.low - _LIMIT, self.high + _LIMIT, out=out)
            _level_peaks(out, 2)
        return values


def _level_peaks(values: Array, height: float) -> None:
    """In place: a pixel that is more than `height` above its four neighbors joins the highest."""
    around = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "reflect")
    highest = np.maximum(around[..., :-2, 1:-1], around[..., 2:, 1:-1])
    np.maximum(highest, around[..., 1:-1, :-2], out=highest)
    np.maximum(highest, around[..., 1:-1, 2:], out=highest)
    np.copyto(values, highest, where=values > highest + height)


def _measured(raw: Array, pyramid: Pyramid) -> tuple[Array, Array, Array, Array]:
    """Samples of a window's values, local ranges, band-pass responses and second differences."""

    def sample(values: Array) -> Array:
        return values.reshape(-1)[:: values.size // _SAMPLES | 1].astype(float)

    values = raw.astype(np.float32)
    finite = np.isfinite(values)
    middle = np.median(sample(values[finite]))
    values[~finite] = middle
    values -= middle
    rows = values.reshape(-1, values.shape[2])[:: values.size // _SAMPLES + 1]
    steps = np.abs(np.diff(rows[:, ::2], 2)).ravel()
    _level_peaks(values, 20 * _noise(steps))
    coarse = pyramid.pooled(values, 0, 2)
    low, high = (pyramid.envelope(coarse, 2, 2, pick) for pick in (np.minimum, np.maximum))
    inner = tuple(slice(4, -4) if n > 16 else slice(None) for n in coarse.shape)
    bands = 4 * np.abs(coarse - pyramid.smooth(coarse, 2, 1.5))[inner]
    return sample(values) + middle, sample(high - low), sample(bands), steps


def _usual(contrasts: Array, noise: float) -> float:
    """The median of those that stand out from the noise."""
    contrasts = np.sort(contrasts)
    weights = np.cumsum(np.minimum(contrasts / (noise or 1), _PLAIN) ** 2)
    return float(contrasts[weights.searchsorted(weights[-1] / 2)])


def _noise(steps: Array) -> float:
    """The deviation of white noise, from the sizes of second differences without the largest.

    A median would be 0 in a dim image of whole numbers.
    """
    if not steps.size:
        return 0.0
    kept = np.partition(steps, last := int(0.9 * steps.size))[: last + 1]
    return float(kept.mean(dtype=float)) / 1.61


def _sample(shape: tuple[int, ...]) -> list[Window]:
    if math.prod(shape) <= _WHOLE:
        return [Window.whole(shape)]
    size, counts = np.minimum(_WINDOW, shape), np.ones(3, int)
    while counts.prod() < _WINDOWS and (room := shape / (size * (counts + 1))).max() >= 1:
        counts[np.where(room >= 1, np.divide(shape, counts), 0).argmax()] += 1
    places = (
        ((np.arange(count) + 0.5) * n / count - side / 2).astype(int)
        for n, count, side in zip(shape, counts, size, strict=True)
    )
    return [Window.of(starts, size + starts) for starts in product(*places)]
