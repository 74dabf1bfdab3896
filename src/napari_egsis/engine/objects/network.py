"""A small U-Net (Ronneberger et al., 2015) in numpy. `python -m training` makes its weights."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_egsis.engine.compiled import Array

STRIDE = 8
"""Each side of an input is a multiple of this."""
_BAND = 2**17
"""Values of a convolution's unfolded input at a time, so that they stay in the cache."""


def run(inputs: Array) -> Array:
    """From (4, y, x) to the (2, y, x) logits of the foreground and of the height."""
    count, height, width = inputs.shape
    cells = inputs.reshape(count, height // 2, 2, width // 2, 2).transpose(1, 3, 0, 2, 4)
    fine = _layers(cells.reshape(height // 2, width // 2, -1), "fine")
    middle = _layers(fine, "middle", stride=2)
    _add_doubled(middle, _layers(middle, "coarse", stride=2), "lift_coarse")
    _add_doubled(fine, _layers(middle, "middle_up"), "lift_middle")
    found = _mixed(_layers(fine, "fine_up"), "head").reshape(height // 2, width // 2, 2, 2, 2)
    return found.transpose(2, 0, 3, 1, 4).reshape(2, height, width)


@cache
def _weights() -> dict[str, list[Array]]:
    """By block: for each layer a matrix, whose last row is the bias."""
    blocks: dict[str, list[Array]] = {}
    with files(__package__).joinpath("network.npz").open("rb") as file, np.load(file) as stored:
        for name in sorted(stored):
            blocks.setdefault(name.partition(".")[0], []).append(stored[name].astype(np.float32))
    return blocks


def _layers(values: Array, block: str, stride: int = 1) -> Array:
    for number, matrix in enumerate(_weights()[block]):
        values = _convolved(values, matrix, 1 if number else stride)
    return values


def _convolved(values: Array, matrix: Array, stride: int) -> Array:
    """3 × 3 and rectified, on (y, x, channel)."""
    height, width, channels = values.shape
    padded = np.zeros((height + 2, width + 2, channels), np.float32)
    padded[1:-1, 1:-1] = values
    out = np.empty((height // stride, width // stride, matrix.shape[1]), np.float32)
    down, across, item = padded.strides
    patches = as_strided(
        padded, (*out.shape[:2], 3, 3 * channels), (down * stride, across * stride, down, item)
    )
    rows = max(_BAND // patches[0].size, 1)
    for start in range(0, len(out), rows):
        band = out[start : start + rows].reshape(-1, out.shape[2])
        np.matmul(patches[start : start + rows].reshape(len(band), -1), matrix[:-1], out=band)
        band += matrix[-1]
        np.maximum(band, 0, out=band)
    return out


def _mixed(values: Array, block: str) -> Array:
    (matrix,) = _weights()[block]
    flat = values.reshape(-1, values.shape[2]) @ matrix[:-1] + matrix[-1]
    return flat.reshape(*values.shape[:2], -1)


def _add_doubled(values: Array, coarser: Array, block: str) -> None:
    height, width = coarser.shape[:2]
    lifted = _mixed(coarser, block).reshape(height, width, 2, -1)
    values.reshape(height, 2, width, -1)[...] += lifted.transpose(0, 2, 1, 3)
