"""Bring every kind of pixel value to one scale, so that storage does not change the result."""

from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.layout import Layout

TOP = 2**14 - 1
"""The highest level. Quantising removes the rounding noise that tells float32 from uint8."""

_UNIT = np.linspace(0, 1, TOP + 1)
_LINEAR = np.where(_UNIT > 0.04045, ((_UNIT + 0.055) / 1.055) ** 2.4, _UNIT / 12.92)
_CUBE_ROOT = np.where(_UNIT > 0.008856, np.cbrt(_UNIT), 7.787 * _UNIT + 16 / 116)
_TABLES = np.array([_LINEAR * TOP, _CUBE_ROOT], np.float32)


def to_levels(image: Any, layout: Layout) -> Array:
    """Stretch each channel over 0..TOP, as (channel, z, y, x). Flat channels are dropped."""
    array = np.asarray(image)
    channels = (
        array[None] if layout.channel_axis is None else np.moveaxis(array, layout.channel_axis, 0)
    )
    if (
        layout.channel_axis == array.ndim - 1
        and len(channels) in (2, 4)
        and _is_alpha(channels[-1])
    ):
        channels = channels[:-1]
    if len(channels) > 1 and _is_grey(channels):
        channels = channels[:1]
    levels = np.zeros((len(channels), *layout.volume_shape), np.uint16)
    used = 0
    for channel in channels:
        used += _stretch(channel, levels[used].reshape(-1))
    return levels[: max(used, 1)]


def _is_alpha(channel: Array) -> bool:
    """Alpha is opaque in most pixels, whereas no measured channel is mostly saturated."""
    opaque = channel.max()
    return opaque in (1, 255, 65535) and bool(np.mean(channel == opaque) > 0.5)


def _is_grey(channels: Array) -> bool:
    """Whether all channels are the same. One row is enough to rule out most color images."""
    return all(
        (part[1:] == part[0]).all() for part in (channels[:, channels.shape[1] // 2], channels)
    )


def _stretch(channel: Array, out: Array) -> bool:
    values = channel.astype(np.result_type(channel.dtype, np.float32), order="C").reshape(-1)
    if channel.dtype.kind == "f":
        finite = np.isfinite(values)
        if not finite.any():
            return False
        if not finite.all():  # A gap takes the value before it.
            gaps = np.flatnonzero(~finite)
            starts = np.maximum.accumulate(np.where(np.diff(gaps, prepend=-2) > 1, gaps, 0))
            values[gaps] = values[np.where(starts > 0, starts - 1, finite.argmax())]
    # A value counts towards the range only if its neighbor backs it: a hot pixel is clipped.
    low = np.maximum(values[1:], values[:-1]).min(initial=np.inf)
    high = np.minimum(values[1:], values[:-1]).max(initial=-np.inf)
    if low >= high:
        low, high = values.min(), values.max()
        if low == high:
            return False
    np.clip(values, low, high, out=values)
    values *= 0.5  # The range of the largest floats would overflow.
    values -= low / 2
    values /= high / 2 - low / 2
    values *= TOP
    values += 0.502  # Just past a half, where 8-bit values would otherwise tie.
    out[:] = values
    return True


def to_colors(levels: Array) -> Array:
    """CIELAB for three channels, otherwise each channel on lightness's scale of 0 to 100."""
    if len(levels) != 3:
        return levels * np.float32(100 / TOP / np.sqrt(len(levels)))
    lab = np.empty(levels.shape, np.float32)
    _lab(levels.reshape(3, -1), _TABLES, lab.reshape(3, -1))
    return lab


@kernel
def _lab(rgb: Array, tables: Array, lab: Array) -> None:
    """sRGB to CIELAB under D65, with both curves looked up."""
    for i in range(rgb.shape[1]):
        r, g, b = tables[0, rgb[0, i]], tables[0, rgb[1, i]], tables[0, rgb[2, i]]
        x = tables[1, np.uint16(0.433953 * r + 0.376219 * g + 0.189828 * b + 0.5)]
        y = tables[1, np.uint16(0.212671 * r + 0.715160 * g + 0.072169 * b + 0.5)]
        z = tables[1, np.uint16(0.017758 * r + 0.109477 * g + 0.872765 * b + 0.5)]
        lab[0, i] = 116 * y - 16
        lab[1, i] = 500 * (x - y)
        lab[2, i] = 200 * (y - z)


def sample_pixels(colors: Array, count: int = 6000) -> Array:
    """A fixed scatter of the pixels, as (pixel, channel)."""
    flat = colors.reshape(len(colors), -1)
    places = np.arange(min(count, flat.shape[1])) * 0.6180339887498949 % 1 * flat.shape[1]
    return np.ascontiguousarray(flat[:, np.sort(places.astype(np.intp))].T)


def blur(colors: Array, sigmas: Array) -> Array:
    """Gaussian blur along z, y and x; several times faster than scipy's at these radii."""
    for axis, sigma in enumerate(sigmas, start=1):
        if sigma >= 0.3 and colors.shape[axis] > 1:
            reach = int(2.4 * sigma + 0.5)
            taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
            stride = int(np.prod(colors.shape[axis + 1 :]))
            lines = colors.reshape(-1, colors.shape[axis] * stride)
            out = np.zeros_like(lines)
            _convolve(lines, stride, (taps / taps.sum()).astype(np.float32), out)
            colors = out.reshape(colors.shape)
    return colors


@kernel
def _convolve(lines: Array, stride: int, taps: Array, out: Array) -> None:
    """Past either end of a line, a pixel stands in for its own missing neighbor."""
    length = lines.shape[1]
    for row in range(len(lines)):
        for k in range(len(taps)):
            tap, shift = taps[k], (k - len(taps) // 2) * stride
            start = min(max(0, -shift), length)
            stop = max(min(length, length - shift), start)
            source, target = lines[row, start + shift : stop + shift], out[row, start:stop]
            for i in range(len(target)):
                target[i] += tap * source[i]
            for i in range(start):
                out[row, i] += tap * lines[row, i]
            for i in range(stop, length):
                out[row, i] += tap * lines[row, i]
