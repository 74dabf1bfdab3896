"""Statistics of a whole image, which all its tiles share."""

import math
from dataclasses import dataclass, field
from itertools import product
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.features.pyramid import PLANES, Pyramid
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.classifier.features.texture import Texture

_WHOLE = 2**24
"""An image with more pixels than this is measured on windows spread evenly over it."""
_PLANE_WINDOW, _VOLUME_WINDOW, _WINDOWS = (1, 384, 384), (16, 160, 160), 64
_SAMPLES = 20_000
_PLAIN = 12
"""Edges gain weight up to this many times the noise, so bright debris does not set the contrast."""
_QUANTILES = (0.005, 0.2, 0.8, 0.995)
_ROUNDING = 0.3
"""The noise that rounding to whole numbers adds."""
_TEXTURE_PLANES = 8
"""The texture of a volume is measured on this many slices of each window."""
_RUN = 8
"""This many second differences along a row give one local estimate of the noise."""


@dataclass(frozen=True)
class ImageStatistics:
    """The levels, contrast and noise of one channel of an image."""

    quantiles: tuple[float, ...] = (0.0,) * len(_QUANTILES)
    contrast: float = 0.0
    """The usual range of values across an edge, however few edges there are."""
    edges: float = 0.0
    """The contrast without what a smooth slope adds to it."""
    noise: float = 0.0
    variety: float = 1.0
    """The ratio of the contrast to that of the smoothest parts of the image."""
    fill: float | None = None
    """The value that stands for no data, as around a shifted or a stitched image."""
    texture: Texture | None = None
    quiet: float = 0.0
    """The noise of the smoothest parts, to which the objects' edges and shot noise add nothing."""
    stripes: float = 0.0
    """The share of the variance that whole rows or whole columns explain."""
    cover: float = 0.0
    """The share of the image that lies at an edge of at least half the contrast."""
    peak: float = 0.0
    """The contrast of the strongest edges. One object is enough to set it."""
    gain: float | None = None
    """The factor by which the stored values are scaled from the fit's, once it is estimated."""
    profiles: tuple[Array, ...] = field(default=(), compare=False, repr=False)
    """The tapered sums of the slices, rows and columns, if the image was measured whole."""

    @classmethod
    def of(cls, image: ResampledImage, channel: int, *, has_gaps: bool = True) -> Self:
        """Measure one channel. Without `has_gaps`, every finite value counts as data."""
        # The windows are copied, since a view would keep all the chunks that were read for it.
        windows = [image.read(channel, window).copy() for window in _sample(image.shape)]
        fill = _fill_value(windows) if has_gaps else None
        measured = (_measured(raw, fill, image.pyramid) for raw in windows)
        if not (parts := [part for part in measured if part]):
            return cls(fill=fill)
        samples, planes = zip(*parts, strict=True)
        levels, ranges, edges, steps = map(np.concatenate, zip(*samples, strict=True))
        least = _ROUNDING if image.pixels.dtype.kind in "iu" else float(ranges.max()) / 1e4
        noise = max(_noise(steps), least)
        runs = steps[: len(steps) // _RUN * _RUN].reshape(-1, _RUN).mean(axis=1)
        quiet = max(float(_quantiles(np.sort(runs), 0.25)) / 1.55, least) if len(runs) else noise
        ranges.sort()
        contrast, calm = _usual(ranges, noise), max(float(_quantiles(ranges, 0.1)), noise / 20)
        quantiles = _quantiles(np.sort(levels), _QUANTILES)
        return cls(
            tuple(quantiles.tolist()),
            contrast,
            _usual(np.sort(edges), noise),
            noise,
            contrast / calm if calm else 1.0,
            fill,
            Texture.of(planes, quantiles, contrast, quiet),
            quiet,
            float(np.mean([_stripes(values) for values, _ in planes])),
            float(np.mean(ranges > contrast / 2)),
            float(_quantiles(ranges, 0.9995)),
            profiles=_profiles(windows[0], fill, quantiles) if len(windows) == 1 else (),
        )

    @property
    def clarity(self) -> float:
        """The signal-to-noise ratio."""
        return self.contrast / self.noise if self.noise else 0.0

    @property
    def is_gaussian(self) -> bool:
        """Whether the values are spread normally, which puts the `quantiles` at equal steps."""
        parts = np.diff(self.quantiles)
        return bool(np.abs(parts / (parts.sum() or 1) - 1 / 3).max() < 0.08)

    def background(self, *, dark: bool) -> float:
        """The level of a dark or of a bright background, also where objects hide most of it."""
        lowest, low, high, highest = self.quantiles
        return min(low, lowest + 2 * self.quiet) if dark else max(high, highest - 2 * self.quiet)


def remove_hot_pixels(values: Array, height: float) -> None:
    """Lower each pixel that is over `height` above its four neighbors to the highest, in place."""
    around = np.pad(values, [(0, 0)] * (values.ndim - 2) + [(1, 1)] * 2, "reflect")
    highest = np.maximum(around[..., :-2, 1:-1], around[..., 2:, 1:-1])
    np.maximum(highest, around[..., 1:-1, :-2], out=highest)
    np.maximum(highest, around[..., 1:-1, 2:], out=highest)
    np.copyto(values, highest, where=values > highest + height)


def _fill_value(windows: list[Array]) -> float | None:
    """The no-data value: 0 or the maximum if it fills rectangles, or 0 if far below all else."""
    rows = [_rows(raw) for raw in windows]
    values = np.concatenate([own[np.isfinite(own)] for own in rows])
    for value in (0.0, float(values.max(initial=0))):
        common = np.count_nonzero(values == value) > len(values) / 50
        if common and gaps.fills_rectangles(windows, value):
            return value
    if 2 * len(values := values[values != 0]) <= sum(own.size for own in rows):
        return None
    noise = _noise(np.concatenate([_steps(own, 0) for own in rows]))
    return 0.0 if 0 < 8 * noise < _quantiles(np.sort(values), _QUANTILES[0]) else None


def _rows(raw: Array) -> Array:
    return raw.reshape(-1, raw.shape[2])[:: raw.size // _SAMPLES + 1].astype(float)


def _steps(rows: Array, fill: float | None) -> Array:
    """The sizes of second differences, two pixels apart."""
    steps = np.abs(np.diff(np.where(gaps.missing(rows, fill), np.nan, rows)[:, ::2], 2))
    return steps[np.isfinite(steps)]


def _measured(raw: Array, fill: float | None, pyramid: Pyramid) -> tuple[tuple[Array, ...], ...]:
    """Samples of a window's values, local ranges, edges and `_steps`, and planes for `Texture`."""
    missing = gaps.missing(raw, fill)
    if missing.all():
        return ()
    blank = gaps.solid(missing)

    def sample(values: Array, frame: int) -> Array:
        """Subsample values of level 2, leaving out the gaps and a border `frame` pixels wide."""
        inner = tuple(slice(frame, n - frame) if n > 4 * frame else slice(n) for n in values.shape)
        kept = ~blank[tuple(slice(None, None, step) for step in pyramid.blocks[2])][inner]
        return _thinned(values[inner][kept] if kept.any() else values[inner])

    levels, steps = _thinned(raw[~missing] if missing.any() else raw), _steps(_rows(raw), fill)
    values = np.empty(raw.shape, np.float32)
    np.subtract(raw, np.median(levels), out=values, dtype=np.result_type(raw, np.float32))
    gaps.bridge(values, missing)
    remove_hot_pixels(values, 20 * _noise(steps))
    coarse = pyramid.pooled(values, 0, 2)
    low, high = (pyramid.envelope(coarse, 2, 2, pick) for pick in (np.minimum, np.maximum))
    edges = 4 * np.abs(coarse - pyramid.smooth(coarse, 2, 1.5))
    stride = len(values) // _TEXTURE_PLANES + 1
    planes = PLANES.down(values[::stride], 0, 1), ~blank[::stride, ::2, ::2]
    return (levels, sample(high - low, 0), sample(edges, 4), steps), planes


def _profiles(raw: Array, fill: float | None, quantiles: Array) -> tuple[Array, ...]:
    """The image's sums along all axes but one. They fade at the edges, which a shift changes."""
    values, middle = np.empty(raw.shape, np.float32), quantiles[1:3].mean()
    np.subtract(raw, middle, out=values, dtype=np.result_type(raw, np.float32))
    np.clip(values, float(quantiles[0] - middle), float(quantiles[-1] - middle), out=values)
    values[gaps.missing(raw, fill)] = 0
    z, y, x = (np.hanning(length + 2)[1:-1].astype(np.float32) for length in raw.shape)
    rows, columns = np.einsum("zyx,x->zy", values, x), np.einsum("zyx,y->zx", values, y)
    return z * (rows @ y), y * (z @ rows), x * (z @ columns)


def _stripes(planes: Array) -> float:
    planes = planes[:, ::2, ::2]
    return float(max(planes.mean(axis=axis).var() for axis in (1, 2)) / (planes.var() or 1))


def _thinned(values: Array) -> Array:
    return values.reshape(-1)[:: values.size // _SAMPLES | 1].astype(float)


def _quantiles(ascending: Array, shares: float | tuple[float, ...]) -> Array:
    """As `np.quantile`, but several times faster on values that are sorted."""
    return np.interp(np.multiply(shares, len(ascending) - 1), np.arange(len(ascending)), ascending)


def _usual(contrasts: Array, noise: float) -> float:
    """The median of the sorted contrasts that stand out from the noise."""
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
    size = np.minimum(_VOLUME_WINDOW if shape[0] > 1 else _PLANE_WINDOW, shape)
    counts = np.ones(3, int)
    while counts.prod() < _WINDOWS and (room := shape / (size * (counts + 1))).max() >= 1:
        counts[np.where(room >= 1, np.divide(shape, counts), 0).argmax()] += 1
    places = (
        ((np.arange(count) + 0.5) * n / count - side / 2).astype(int)
        for n, count, side in zip(shape, counts, size, strict=True)
    )
    return [Window.of(starts, size + starts) for starts in product(*places)]
