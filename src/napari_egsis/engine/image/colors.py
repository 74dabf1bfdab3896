"""Colors, in a space where a distance means much the same in every image."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.intensity import MAX_LEVEL

COLOR_STD = 20.0
"""Colors are scaled to this standard deviation, which is about a photograph's in CIELAB."""

_LIGHTNESS_WEIGHT = 0.7
"""Lightness counts for less than hue, since shading varies within an object."""
_UNIT = np.linspace(0, 1, MAX_LEVEL + 1)
_LINEAR = np.where(_UNIT > 0.04045, ((_UNIT + 0.055) / 1.055) ** 2.4, _UNIT / 12.92)
_CUBE_ROOT = np.where(_UNIT > 0.008856, np.cbrt(_UNIT), 7.787 * _UNIT + 16 / 116)
_TABLES = np.array([_LINEAR * MAX_LEVEL, _CUBE_ROOT], np.float32)


def to_colors(levels: Array) -> Array:
    """Convert three channels to CIELAB, and any other number to lightness's scale of 0 to 100."""
    if len(levels) != 3:
        return levels * np.float32(100 / MAX_LEVEL / np.sqrt(len(levels)))
    lab = np.empty(levels.shape, np.float32)
    _lab(levels.reshape(3, -1), _TABLES, lab.reshape(3, -1))
    return lab


def scale_colors(colors: Array) -> None:
    """Scale an image's colors, in place, to the standard deviation `COLOR_STD`."""
    flat = colors.reshape(len(colors), -1)
    places = np.arange(min(2000, flat.shape[1])) * 0.6180339887498949 % 1 * flat.shape[1]
    samples, beside = (flat.take(places.astype(np.intp) - shift, axis=1) for shift in (0, 1))
    weights = np.ones(len(colors))
    if len(colors) == 3:
        # CIELAB magnifies independent noise in red, green and blue most in its hues.
        noise = np.median(np.abs(samples - beside), axis=1) + 1
        weights = np.minimum(noise[0] / noise, [_LIGHTNESS_WEIGHT, 1, 1])
    spread = np.linalg.norm(weights * samples.std(axis=1))
    gains = weights * COLOR_STD / max(float(spread), 2)
    colors *= gains.astype(np.float32).reshape(-1, 1, 1, 1)


def blur(colors: Array, sigmas: Array) -> Array:
    """Gaussian blur along z, y and x; several times faster than scipy's at these radii."""
    axes = [axis for axis, n in enumerate(colors.shape[1:]) if n > 1 and sigmas[axis] >= 0.3]
    if not axes:
        return colors
    blurred, scratch = np.empty_like(colors), np.empty_like(colors[0])
    for channel, out in zip(colors, blurred, strict=True):
        for axis, target in zip(axes, (out, scratch, out)[-len(axes) :], strict=True):
            reach = int(2.4 * sigmas[axis] + 0.5)
            taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigmas[axis]) ** 2)
            taps = (taps / taps.sum()).astype(np.float32)
            stride = int(np.prod(out.shape[axis + 1 :]))
            lines = (-1, out.shape[axis] * stride)
            target.fill(0)
            _convolve(channel.reshape(lines), stride, taps, target.reshape(lines))
            channel = target
    return blurred


@kernel
def _lab(rgb: Array, tables: Array, lab: Array) -> None:
    """Convert sRGB to CIELAB under D65, with lookup tables for both curves."""
    for i in range(rgb.shape[1]):
        r, g, b = tables[0, rgb[0, i]], tables[0, rgb[1, i]], tables[0, rgb[2, i]]
        x = tables[1, np.uint16(0.433953 * r + 0.376219 * g + 0.189828 * b + 0.5)]
        y = tables[1, np.uint16(0.212671 * r + 0.715160 * g + 0.072169 * b + 0.5)]
        z = tables[1, np.uint16(0.017758 * r + 0.109477 * g + 0.872765 * b + 0.5)]
        lab[0, i] = 116 * y - 16
        lab[1, i] = 500 * (x - y)
        lab[2, i] = 200 * (y - z)


@kernel
def _convolve(lines: Array, stride: int, taps: Array, out: Array) -> None:
    """Convolve each line. Past either end, a pixel stands in for its own missing neighbor."""
    length = lines.shape[1]
    for row in range(len(lines)):
        for k in range(len(taps)):
            tap, shift = taps[k], (k - len(taps) // 2) * stride
            lost = np.abs(shift) if np.abs(shift) < length else length
            for part in range(2):  # The pixels that have this neighbor, and then the others.
                first = (length - lost) * (shift > 0) if part else lost * (shift < 0)
                source = first if part else first + shift
                for i in range(lost if part else length - lost):
                    out[row, np.uint64(first + i)] += tap * lines[row, np.uint64(source + i)]
