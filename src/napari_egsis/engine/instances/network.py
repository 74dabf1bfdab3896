"""A small U-Net (Ronneberger et al., 2015). `python -m training` makes its weights."""

from functools import cache
from importlib.resources import files

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.instances.convolution import convolved

STRIDE = 8
"""Each side of an input is a multiple of this."""


@one_blas_thread()
def run(inputs: Array) -> Array:
    """Map (4, y, x) inputs to the (2, y, x) logits of the foreground and of the height.

    Between layers, values are (y, x, channel) with a border of zeros.
    """
    count, height, width = inputs.shape
    cells = np.zeros((height // 2 + 2, width // 2 + 2, count, 2, 2), np.float32)
    for y, x in np.ndindex(2, 2):
        cells[1:-1, 1:-1, :, y, x] = inputs[:, y::2, x::2].transpose(1, 2, 0)
    fine = _layers(cells.reshape(*cells.shape[:2], -1), "fine")
    middle = _layers(fine, "middle", stride=2)
    _add_doubled(middle, _layers(middle, "coarse", stride=2), "lift_coarse")
    _add_doubled(fine, _layers(middle, "middle_up"), "lift_middle")
    (head,), outputs = _weights()["head"], np.empty((2, height, width), np.float32)
    found = head[:-1].T @ _layers(fine, "fine_up").reshape(-1, len(head) - 1).T + head[-1:].T
    for y, x in np.ndindex(2, 2):
        outputs[:, y::2, x::2] = found.reshape(2, 2, 2, *fine.shape[:2])[:, y, x, 1:-1, 1:-1]
    return outputs


@cache
def _weights() -> dict[str, list[Array]]:
    """The matrices of each block's layers. A matrix's last row is the bias."""
    blocks: dict[str, list[Array]] = {}
    with files(__package__).joinpath("network.npz").open("rb") as file, np.load(file) as stored:
        for name in sorted(stored):
            matrix = np.ascontiguousarray(stored[name], np.float32)
            blocks.setdefault(name.partition(".")[0], []).append(matrix)
    return blocks


def _layers(values: Array, block: str, stride: int = 1) -> Array:
    for number, matrix in enumerate(_weights()[block]):
        values = convolved(values, matrix, 1 if number else stride)
    return values


def _add_doubled(values: Array, coarser: Array, block: str) -> None:
    (matrix,) = _weights()[block]
    lifted = coarser.reshape(-1, coarser.shape[2]) @ matrix[:-1]
    lifted += matrix[-1]
    lifted = lifted.reshape(*coarser.shape[:2], 2, -1)[1:-1, 1:-1]
    for y in range(2):
        values[1 + y : -1 : 2, 1:-1] += lifted[:, :, y].reshape(len(lifted), -1, values.shape[2])
