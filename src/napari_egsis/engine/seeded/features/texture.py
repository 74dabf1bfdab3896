"""The thesis's two texture descriptors. Volumes are described within their planes."""

from collections.abc import Iterator

import numpy as np
from scipy import fft
from skimage.filters import gabor_kernel

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import helper, kernel
from napari_egsis.engine.image.intensity import MAX_LEVEL
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeded.superpixels.regions import Superpixels

_DISTANCE = 10
_DIRECTIONS = np.arange(4) * np.pi / 4
_GREYS = 256


def comatrix(levels: Array, regions: Superpixels) -> Array:
    """Five statistics, over four directions, of four co-occurrence properties per channel.

    A pair belongs to the superpixel of its first pixel, so that small superpixels have pairs too.
    """
    offsets = np.round(_DISTANCE * np.array([np.sin(_DIRECTIONS), np.cos(_DIRECTIONS)]).T)
    properties = np.zeros((len(levels), len(regions), 4, len(offsets)))
    offsets, pixels = offsets.astype(np.int64), (regions.members, regions.starts)
    (matrix, cells), (height, width) = np.zeros((2, _GREYS * _GREYS), np.int32), levels.shape[2:]
    for channel, out in zip(levels, properties, strict=True):
        greys = (channel // ((MAX_LEVEL + 1) // _GREYS)).astype(np.uint8)
        _cooccurrence(greys.reshape(-1), height, width, *pixels, offsets, matrix, cells, out)
    summary = [
        properties.mean(axis=-1),
        np.median(properties, axis=-1),
        properties.var(axis=-1),
        properties.std(axis=-1),
        np.quantile(properties, 0.25, axis=-1),
    ]
    return np.moveaxis(np.array(summary), 2, 0).reshape(len(regions), -1)


@kernel
def _cooccurrence(
    flat: Array,
    height: int,
    width: int,
    members: Array,
    starts: Array,
    offsets: Array,
    matrix: Array,
    cells: Array,
    out: Array,
) -> None:
    """Compute contrast, correlation, energy and homogeneity by summing over pairs of pixels."""
    for v in range(len(starts) - 1):
        for d in range(len(offsets)):
            dy, dx, used = offsets[d, 0], offsets[d, 1], 0
            n = sa = sb = saa = sbb = sab = close = energy = 0.0
            for m in range(starts[v], starts[v + 1]):
                row = np.uint32(members[m]) // np.uint32(width)
                x, y = members[m] - np.int64(row) * width, np.int64(row % np.uint32(height))
                if 0 <= y + dy < height and 0 <= x + dx < width:
                    a, b = np.int64(flat[members[m]]), np.int64(flat[members[m] + dy * width + dx])
                    if matrix[a * _GREYS + b] == 0:
                        cells[used] = a * _GREYS + b
                        used += 1
                    matrix[a * _GREYS + b] += 1
                    n, sa, sb = n + 1, sa + a, sb + b
                    saa, sbb, sab = saa + a * a, sbb + b * b, sab + a * b
                    close += 1 / (1 + (a - b) ** 2)
            for k in range(used):
                energy += float(matrix[cells[k]]) ** 2
                matrix[cells[k]] = 0
            if n:
                spread = (n * saa - sa * sa) * (n * sbb - sb * sb)
                out[v, 0, d] = (saa + sbb - 2 * sab) / n
                out[v, 1, d] = (n * sab - sa * sb) / np.sqrt(spread) if spread > 0 else 1.0
                out[v, 2, d] = np.sqrt(energy) / n
                out[v, 3, d] = close / n


def gabor(levels: Array, regions: Superpixels, progress: Progress = silent) -> Array:
    """Five statistics, over each superpixel, of 16 real Gabor responses per channel."""
    # One sort orders every superpixel's responses: a key is the superpixel, then the response.
    vertices = np.repeat(np.arange(len(regions), dtype=np.uint64), np.diff(regions.starts))
    keys = np.empty(len(vertices), np.uint64)
    columns: list[Array] = []
    for response in _gabor_responses(levels):
        progress("Computing features", 0.1 + 0.05 * len(columns) / len(levels))
        out = np.empty((len(regions), 5))
        _pack(response.reshape(-1), regions.members, vertices, keys)
        for start, stop in _sort_spans(regions.starts):
            keys[start:stop].sort()
        _summarise(keys, regions.starts, out)
        columns.append(out)
    return np.hstack(columns)


def _sort_spans(starts: Array) -> Iterator[tuple[int, int]]:
    """Split the pixels into spans of whole superpixels that fit the processor's cache."""
    cuts = np.unique(starts[np.searchsorted(starts, np.arange(0, starts[-1], 1024))])
    return zip(cuts.tolist(), [*cuts[1:].tolist(), int(starts[-1])], strict=True)


def _gabor_responses(levels: Array) -> Iterator[Array]:
    """Yield each Gabor response, by one FFT per channel and one inverse FFT per response."""
    kernels = [
        gabor_kernel(frequency, theta, sigma_x=sigma, sigma_y=sigma).real.astype(np.float32)
        for theta in _DIRECTIONS
        for sigma in (1, 3)
        for frequency in (0.05, 0.25)
    ]
    pad = max(max(k.shape) for k in kernels) // 2
    height, width = levels.shape[2:]
    size = [fft.next_fast_len(n + 2 * pad, real=True) for n in (height, width)]
    padded = np.pad(levels, [(0, 0), (0, 0), (pad, pad), (pad, pad)], "symmetric")
    spectra = fft.rfft2(padded * np.float32(1 / MAX_LEVEL), size)
    for taps in kernels:
        transfer = fft.fft(fft.rfft(taps, size[1]), size[0], axis=0)
        y, x = (pad + n // 2 for n in taps.shape)
        for spectrum in spectra:
            response = fft.irfft2(spectrum * transfer, size, overwrite_x=True)
            yield response[:, y : y + height, x : x + width].copy()


_FIXED_POINT = 2**28  # Responses lie well within -8 to 8.


@kernel
def _pack(response: Array, members: Array, vertices: Array, keys: Array) -> None:
    for m in range(len(members)):
        value = np.int64((response[np.uint32(members[m])] + 8.0) * _FIXED_POINT)
        keys[m] = vertices[m] << np.uint64(32) | np.uint64(value)


@helper
def _response_at(keys: Array, place: float) -> float:
    below = int(place)
    low, high = np.uint32(keys[below]), np.uint32(keys[min(below + 1, len(keys) - 1)])
    return float((low + (place - below) * (float(high) - low)) / _FIXED_POINT - 8)


@kernel
def _summarise(keys: Array, starts: Array, out: Array) -> None:
    for v in range(len(out)):
        own = keys[starts[v] : starts[v + 1]]
        total = squares = 0.0
        for m in range(len(own)):
            value = np.uint32(own[m]) / _FIXED_POINT - 8
            total, squares = total + value, squares + value * value
        mean = total / len(own)
        variance = max(squares / len(own) - mean * mean, 0.0)
        out[v, 0], out[v, 1] = mean, _response_at(own, (len(own) - 1) / 2)
        out[v, 2], out[v, 3] = variance, np.sqrt(variance)
        out[v, 4] = _response_at(own, (len(own) - 1) / 4)
