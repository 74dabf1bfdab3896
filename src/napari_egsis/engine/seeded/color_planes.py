"""What a network is told about colors: the colors themselves, and where else each one occurs."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.seeded.features.palette import Palette
from napari_egsis.engine.seeded.sides import INNER, OUTER

_PALETTE_DEPTH, _PALETTE_SAMPLES = 6, 1500
_ZONE = 12
"""Colors are counted in zones of this many cells across."""
_SHARING = np.float32(0.3)
"""The weight of similar colors in a histogram."""


class ColorPlanes:
    """The (channel, 1, y, x) colors of a working grid, with a palette of their own."""

    def __init__(self, colors: Array) -> None:
        self.means = colors
        self.colors = colors = colors if len(colors) in (1, 3) else _without_noise(colors)
        self._flat = colors.reshape(len(colors), -1)
        self._samples = self._flat[:, :: colors[0].size // _PALETTE_SAMPLES | 1]
        self._palette = Palette.fit(self._samples, _PALETTE_DEPTH)
        self.entries = self._palette.entries(colors, np.arange(colors[0].size))

    def write_colors(self, out: Array) -> None:
        """Write up to three centred planes: the channels, or else their principal components."""
        centred = self._flat - self._samples.mean(axis=1, keepdims=True)
        if len(centred) > 3:
            directions = np.linalg.eigh(np.cov(self._samples))[1][:, :-4:-1].T
            centred = directions * np.sign(directions.sum(axis=1, keepdims=True) + 1e-6) @ centred
        np.multiply(centred, np.float32(1 / COLOR_STD), out=out[: len(centred)])

    def write_odds(self, sides: Array, out: Array) -> Array:
        """Write how typical each color is of the nearby inner side, and of the nearby band.

        Both are relative to the nearby outer side. A limb without seeds still shows in the second,
        since its color lies in the band and not outside it. Returns the histograms of the inner
        and the outer side beside the band.
        """
        (rows, columns), size = (length // _ZONE + 2 for length in sides.shape), len(self._palette)
        counts = np.zeros((rows, columns, 3, size), np.float32)
        _count(sides, self.entries, counts)
        beside = counts[counts[:, :, 0].any(axis=-1)].sum(axis=0)[[INNER, OUTER]]
        for length in (rows, columns):
            places = np.arange(length, dtype=np.float32)
            reach = (1 + np.square(places[:, None] - places)) ** -2
            counts = (reach @ counts.reshape(length, -1)).reshape(counts.shape).swapaxes(0, 1)
        similar = self._palette.similarity(COLOR_STD / 4)
        similar *= _SHARING / similar.sum(axis=1, keepdims=True)
        counts = counts.reshape(-1, size) @ (similar + np.eye(size, dtype=np.float32))
        counts /= counts.sum(axis=1, keepdims=True) + np.float32(1e-6)
        logs = np.log(counts + np.float32(0.03 / size)).reshape(rows, columns, 3, -1) / 4
        tables = np.ascontiguousarray(logs[:, :, [INNER, 0]] - logs[:, :, [OUTER]])
        _interpolate(tables, self.entries, sides, out)
        return beside


def _without_noise(colors: Array) -> Array:
    """Fade the channels that show mostly noise. The networks learned on grey and color images."""
    variances = colors.var(axis=(1, 2, 3), keepdims=True) + 1e-6
    noise = sum(np.square(np.diff(colors, axis=a)).mean((1, 2, 3), keepdims=True) for a in (2, 3))
    shares = np.clip(1 - noise / (4 * variances), 0.01, 1)
    return np.asarray(colors * shares * np.sqrt(variances.sum() / (variances * shares**2).sum()))


@kernel
def _count(sides: Array, entries: Array, counts: Array) -> None:
    height, width = sides.shape
    for y in range(height):
        for x in range(width):
            row, column = np.uint32(y + _ZONE // 2) // _ZONE, np.uint32(x + _ZONE // 2) // _ZONE
            counts[row, column, sides[y, x], entries[np.uint32(y * width + x)]] += 1


@kernel
def _interpolate(tables: Array, entries: Array, sides: Array, out: Array) -> None:
    """Look up each pixel's entry in the (row, column, plane, entry) tables of its four zones."""
    height, width = sides.shape
    for y in range(height):
        row, down = np.uint32(y // _ZONE), np.float32(y % _ZONE / _ZONE)
        for x in range(width):
            column, right = np.uint32(x // _ZONE), np.float32(x % _ZONE / _ZONE)
            pixel = np.uint32(y * width + x)
            for plane in range(len(out)):
                entry = entries[pixel]
                a, b = tables[row, column, plane, entry], tables[row, column + 1, plane, entry]
                c = tables[row + 1, column, plane, entry]
                d = tables[row + 1, column + 1, plane, entry]
                upper, lower = a + right * (b - a), c + right * (d - c)
                out[plane, pixel] = upper + down * (lower - upper)
