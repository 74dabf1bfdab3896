"""Bring every kind of pixel value to one scale, so that storage does not change the result."""

from typing import Any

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


def levels_of(image: Any, layout: Layout, *, thesis: bool = False) -> Array:
    """Quantise an image to (channel, z, y, x) uint16, with each channel from 0 to `MAX_LEVEL`.

    Alpha, constant channels and the copies in a grey RGB image are dropped, but a constant image
    keeps one channel of zeros. Hot pixels are clipped, and under the `thesis` thin lines too.
    """
    channels = channels_of(image, layout)
    channels_last = layout.channel_axis == len(layout.shape)
    if channels_last and len(channels) in (2, 4) and is_alpha(channels[-1]):
        channels = channels[:-1]
    if len(channels) > 1 and _is_grey(channels):
        channels = channels[:1]
    ranges = [(channel, *_robust_range(channel, along_rows=thesis)) for channel in channels]
    used = [(channel, low, high) for channel, low, high in ranges if low < high]
    # Values round up from just short of a half, where 8-bit values would tie. float32's rounding
    # can cross that margin, unless only every third level is used.
    step, half = (1, 0.502) if thesis else (3, 0.501)
    levels = np.zeros((max(len(used), 1), *channels.shape[1:]), np.uint16)
    for out, (channel, *ends) in zip(levels, used, strict=False):
        values = _without_gaps(channel, np.result_type(channels.dtype, np.float32))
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


def _robust_range(channel: Array, *, along_rows: bool) -> tuple[float, float]:
    """The range of the values that a neighbor reaches too: any neighbor, or one in the row."""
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
