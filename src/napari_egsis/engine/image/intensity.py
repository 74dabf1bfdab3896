"""Bring every kind of pixel value to one scale, so that storage does not change the result."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.image.neighborhood import all_moves, neighbors

MAX_LEVEL = 2**14 - 1
"""The highest level. Quantising removes the rounding noise that tells float32 from uint8."""

_MAX_EXTREMES = 20_000
"""This many of a channel's most extreme pixels are checked for a similar neighbor."""


def channels_of(image: Any, layout: Layout) -> Array:
    """The image as (channel, z, y, x)."""
    array = np.asarray(image)
    axis = layout.channel_axis
    channels = array[None] if axis is None else np.moveaxis(array, axis, 0)
    return np.ascontiguousarray(channels).reshape(-1, *layout.volume_shape)


@dataclass(frozen=True)
class IntensityRange:
    """The channels that are not constant, and the values that map to levels 0 and `MAX_LEVEL`."""

    channels: tuple[int, ...]
    lows: tuple[float, ...]
    highs: tuple[float, ...]

    @classmethod
    def fit(cls, channels: Array, *, may_have_alpha: bool, along_rows: bool = False) -> Self:
        """Find the range of the values that a neighbor shares, so that hot pixels are clipped.

        With `along_rows`, only neighbors in the pixel's row count, which also clips thin lines.
        """
        if may_have_alpha and len(channels) in (2, 4) and is_alpha(channels[-1]):
            channels = channels[:-1]
        if len(channels) > 1 and _is_grey(channels):
            channels = channels[:1]
        ranges = [_robust_range(channel, along_rows) for channel in channels]
        used = [(c, low, high) for c, (low, high) in enumerate(ranges) if low < high]
        return cls(*zip(*used, strict=True)) if used else cls((), (), ())

    def levels(self, channels: Array, *, every_level: bool = False) -> Array:
        """Quantise to (channel, z, y, x) uint16. A constant image gives one channel of zeros.

        Values round up from just short of a half, where 8-bit values would tie. Without
        `every_level` only every third level is used, since float32's rounding can cross that
        margin.
        """
        step, half = (1, 0.502) if every_level else (3, 0.501)
        levels = np.zeros((max(len(self.channels), 1), *channels.shape[1:]), np.uint16)
        for out, c, *ends in zip(levels, self.channels, self.lows, self.highs, strict=False):
            values = _without_gaps(channels[c], np.result_type(channels.dtype, np.float32))
            low, high = np.array(ends, values.dtype)
            np.clip(values, low, high, out=values)
            values *= 0.5  # The range of the largest floats would overflow.
            values -= low / 2
            values /= high / 2 - low / 2
            values *= MAX_LEVEL // step
            values += half
            out.reshape(-1)[:] = values
            out *= step
        return levels


def arcsinh(values: Array) -> Array:
    """A faster arcsinh than numpy's, which has no vector code for most processors."""
    found = values * values
    found += 1
    np.sqrt(found, out=found)
    found += np.abs(values)
    np.log(found, out=found)
    return np.copysign(found, values, out=found)


def is_alpha(channel: Array) -> bool:
    """Whether a channel is alpha: it is mostly at its maximum, which no measured channel is."""
    opaque = channel.max()
    return float(opaque) in (1, 255, 65535) and bool(np.mean(channel == opaque) > 0.5)


def _is_grey(channels: Array) -> bool:
    """Whether all channels are the same. One row is enough to rule out most color images."""
    row = channels[:, channels.shape[1] // 2, channels.shape[2] // 2]
    return all((part[1:] == part[0]).all() for part in (row, channels))


def _without_gaps(channel: Array, dtype: np.dtype[Any]) -> Array:
    """A flat copy, in which NaN and infinities take the value before them."""
    values = channel.astype(dtype, order="C").reshape(-1)
    if channel.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        if not finite.any():
            return np.zeros_like(values)
        gaps = np.flatnonzero(~finite)
        starts = np.maximum.accumulate(np.where(np.diff(gaps, prepend=-2) > 1, gaps, 0))
        values[gaps] = values[np.where(starts > 0, starts - 1, finite.argmax())]
    return values


def _robust_range(channel: Array, along_rows: bool) -> tuple[float, float]:
    values = _without_gaps(channel, np.result_type(channel.dtype, np.uint8))
    if len(values) == 1:
        return 0.0, 0.0
    low = np.maximum(values[1:], values[:-1]).min()
    high = np.minimum(values[1:], values[:-1]).max()
    if not along_rows:
        beyond = np.flatnonzero((values < low) | (values > high))
        beyond = beyond[np.argsort(values[beyond])]
        if len(beyond) > _MAX_EXTREMES:
            beyond = np.roll(beyond, _MAX_EXTREMES // 2)[:_MAX_EXTREMES]
        others = neighbors(beyond, all_moves(channel.shape), channel.shape)
        pairs, real = (values[beyond], values[others]), others != beyond
        low = np.maximum(*pairs).min(initial=low, where=real)
        high = np.minimum(*pairs).max(initial=high, where=real)
    if low >= high:
        low, high = values.min(), values.max()
    return float(low), float(high)
