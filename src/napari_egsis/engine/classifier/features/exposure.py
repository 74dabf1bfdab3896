"""What is measured on a whole image, so that no tile has statistics of its own."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.classifier.features.scene import Scene
from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.compiled import Array

_WHOLE = 2**24
"""An image with more pixels is measured on windows that are spread evenly over it."""
_PLANE_WINDOW, _VOLUME_WINDOW, _WINDOWS = (1, 384, 384), (16, 160, 160), 64
_SAMPLES = 20_000
_PLAIN = 12
"""Contrast of so many times the noise counts in full, and debris with more counts no more."""
_QUANTILES = (0.005, 0.2, 0.8, 0.995)
_ROUNDING = 0.3
"""The noise of whole numbers."""
_MONOTONY = 2.6
"""Noise of any kind has less variety than this."""
_BEYOND_BACKGROUND, _BEYOND_OBJECTS = 1, 16
"""Values are clipped at so many times the contrast past the usual ones, on each side."""


@dataclass(frozen=True)
class Statistics:
    """Of one channel."""

    quantiles: tuple[float, ...] = (0.0,) * len(_QUANTILES)
    contrast: float = 0.0
    """The usual range of values across an edge, however few edges there are."""
    edges: float = 0.0
    """Much the same, without what a smooth slope adds."""
    noise: float = 0.0
    variety: float = 1.0
    """The ratio of the contrast to that of the calmest parts."""
    padded: bool = False
    """Whether 0 stands for no data, as around a shifted or a stitched image."""

    @classmethod
    def of(cls, scene: Scene, channel: int) -> Self:
        # Copies, since a view would keep all the chunks that were read for it.
        windows = [scene.read(channel, window).copy() for window in _sample(scene.shape)]
        padded = _is_padded([_rows(raw) for raw in windows])
        measured = (_measured(raw, padded, scene.pyramid) for raw in windows)
        if not (parts := [part for part in measured if part]):
            return cls()
        levels, ranges, bands, steps = map(np.concatenate, zip(*parts, strict=True))
        least = _ROUNDING if scene.pixels.dtype.kind in "iu" else float(ranges.max()) / 1e4
        noise = max(_noise(steps), least)
        contrast, calm = _usual(ranges, noise), max(np.quantile(ranges, 0.1), noise / 20)
        quantiles = tuple(np.quantile(levels, _QUANTILES).tolist())
        variety = float(contrast / calm) if calm else 1.0
        return cls(quantiles, contrast, _usual(bands, noise), noise, variety, padded)

    @property
    def clarity(self) -> float:
        """The ratio of contrast to noise."""
        return self.contrast / self.noise if self.noise else 0.0


@dataclass(frozen=True)
class Stain:
    """What the fit knows of a channel: its side, and the `Statistics` of images with objects."""

    dark_background: bool
    contrast: float
    clarity: float
    variety: float


@dataclass(frozen=True)
class Exposure:
    """Brings one channel of one image to a background of 0 and a usual contrast of 1."""

    background: float
    contrast: float
    low: float
    high: float
    """On the new scale, the ends of all but the rarest values."""
    dark_background: bool
    padded: bool

    @classmethod
    def of(cls, found: Statistics, stain: Stain) -> Self:
        """An image that may be empty is not stretched: it lacks clarity, edges or variety."""
        low, dark, bright, high = found.quantiles
        least = np.clip(0.3 * stain.clarity, min(0.75 * stain.clarity, 8), 25) * found.noise
        contrast = max(found.contrast, float(least))
        if found.edges < 0.1 * contrast:  # All that shows is shading.
            contrast = max(contrast, 8 * (bright - dark))
        if found.variety < min(_MONOTONY, stain.variety / 1.5) and contrast < stain.contrast / 2:
            contrast = min(stain.contrast, 30 * max(found.contrast, found.noise))
        zero, contrast = dark if stain.dark_background else bright, contrast or 1.0
        ends = (low - zero) / contrast, (high - zero) / contrast
        return cls(zero, contrast, *ends, stain.dark_background, found.padded)

    def apply(self, raw: Array) -> Array:
        """Pixels without data become background, and a hot pixel joins its neighbors."""
        values, margins = np.empty(raw.shape, np.float32), (_BEYOND_BACKGROUND, _BEYOND_OBJECTS)
        below, above = margins if self.dark_background else margins[::-1]
        for plane, out in zip(raw, values, strict=True):
            with np.errstate(over="ignore"):
                np.subtract(plane, self.background, out=out, dtype=np.result_type(raw, np.float32))
                out /= self.contrast
            if self.padded or raw.dtype.kind == "f":
                out[_gaps(plane, self.padded)] = 0
            np.clip(out, self.low - below, self.high + above, out=out)
            _level_peaks(out, 2)
        return values


def _gaps(raw: Array, padded: bool) -> Array:
    return ~np.isfinite(raw) | (raw == 0) if padded else ~np.isfinite(raw)


def _is_padded(rows: list[Array]) -> bool:
    """Whether zeros are the lesser part, and all else lies far above them for its noise."""
    values = np.concatenate([own[~_gaps(own, padded=True)] for own in rows])
    if 2 * values.size <= sum(own.size for own in rows):
        return False
    noise = _noise(np.concatenate([_steps(own, padded=True) for own in rows]))
    return bool(0 < 8 * noise < np.quantile(values, _QUANTILES[0]))


def _rows(raw: Array) -> Array:
    return raw.reshape(-1, raw.shape[2])[:: raw.size // _SAMPLES + 1].astype(float)


def _steps(rows: Array, padded: bool) -> Array:
    """The sizes of second differences, two pixels apart."""
    steps = np.abs(np.diff(np.where(_gaps(rows, padded), np.nan, rows)[:, ::2], 2))
    return steps[np.isfinite(steps)]


def _level_peaks(values: Array, height: float) -> None:
    """In place: a pixel that is more than `height` above its four neighbors joins the highest."""
    around = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "reflect")
    highest = np.maximum(around[..., :-2, 1:-1], around[..., 2:, 1:-1])
    np.maximum(highest, around[..., 1:-1, :-2], out=highest)
    np.maximum(highest, around[..., 1:-1, 2:], out=highest)
    np.copyto(values, highest, where=values > highest + height)


def _measured(raw: Array, padded: bool, pyramid: Pyramid) -> tuple[Array, ...]:
    """Samples of a window's values, local ranges, band-pass responses and `_steps`, if any."""

    def sample(values: Array) -> Array:
        return values.reshape(-1)[:: values.size // _SAMPLES | 1].astype(float)

    gaps = _gaps(raw, padded)
    if gaps.all():
        return ()
    levels, steps = sample(raw[~gaps] if gaps.any() else raw), _steps(_rows(raw), padded)
    values = np.empty(raw.shape, np.float32)
    np.subtract(raw, np.median(levels), out=values, dtype=np.result_type(raw, np.float32))
    values[gaps] = 0
    _level_peaks(values, 20 * _noise(steps))
    coarse = pyramid.pooled(values, 0, 2)
    low, high = (pyramid.envelope(coarse, 2, 2, pick) for pick in (np.minimum, np.maximum))
    inner = tuple(slice(4, -4) if n > 16 else slice(None) for n in coarse.shape)
    bands = 4 * np.abs(coarse - pyramid.smooth(coarse, 2, 1.5))[inner]
    return levels, sample(high - low), sample(bands), steps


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
    size, counts = (
        np.minimum(_VOLUME_WINDOW if shape[0] > 1 else _PLANE_WINDOW, shape),
        np.ones(3, int),
    )
    while counts.prod() < _WINDOWS and (room := shape / (size * (counts + 1))).max() >= 1:
        counts[np.where(room >= 1, np.divide(shape, counts), 0).argmax()] += 1
    places = (
        ((np.arange(count) + 0.5) * n / count - side / 2).astype(int)
        for n, count, side in zip(shape, counts, size, strict=True)
    )
    return [Window.of(starts, size + starts) for starts in product(*places)]
