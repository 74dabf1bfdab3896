"""A small U-Net (Ronneberger et al., 2015), which runs without PyTorch.

`python -m training` makes the weights that ship with the package.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import pairwise
from typing import TypeVar

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.network.convolution import convolved

NEWEST = 2
"""The generation of the built-in weights that new classifiers use."""
STRIDE = 8
"""Each side of an input is a multiple of this."""
Layers = Mapping[str, Array]
"""A matrix for each layer, named `block.number`.

A matrix has a row per input by y, x and channel, and a last row for the bias. The first layer and
the head take cells of 2 × 2 pixels, so they have four channels for each plane.
"""
_WIDTHS = {
    "fine": (0, 16, 16),
    "middle": (16, 32, 32, 32),
    "coarse": (32, 64, 64, 64, 64),
    "middle_up": (32, 32, 32),
    "fine_up": (16, 16, 16),
}
"""The channels before and after each 3 × 3 layer. Saved classifiers depend on these."""
_Matrix = TypeVar("_Matrix")


@cache
def shipped(generation: int = NEWEST) -> Layers:
    """The built-in weights. A saved classifier keeps its generation, and so its counts."""
    return read_layers(files(__package__) / f"weights-{generation}.npz")


def read_layers(resource: Traversable) -> Layers:
    with resource.open("rb") as file, np.load(file) as stored:
        return {name: np.ascontiguousarray(stored[name], np.float32) for name in sorted(stored)}


def shapes(inputs: int, outputs: int) -> dict[str, tuple[int, ...]]:
    """The shape of each matrix, for so many planes of input and of output."""
    found: dict[str, tuple[int, ...]] = {}
    for block, widths in _WIDTHS.items():
        for number, (before, after) in enumerate(pairwise(widths)):
            found[f"{block}.{number}"] = 9 * (before or 4 * inputs) + 1, after
    return found | {
        "lift_coarse.0": (65, 4 * 32),
        "lift_middle.0": (33, 4 * 16),
        "head.0": (17, 4 * outputs),
    }


def block_of(layers: Mapping[str, _Matrix], block: str) -> list[_Matrix]:
    return [layers[name] for name in sorted(layers) if name.partition(".")[0] == block]


@one_blas_thread()
def run(inputs: Array, layers: Layers) -> Array:
    """Map (plane, y, x) inputs to (output, y, x) logits.

    Between layers, values are (y, x, channel) with a border of zeros.
    """

    def through(values: Array, block: str, stride: int = 1) -> Array:
        for number, matrix in enumerate(block_of(layers, block)):
            values = convolved(values, matrix, 1 if number else stride)
        return values

    count, height, width = inputs.shape
    cells = np.zeros((height // 2 + 2, width // 2 + 2, count, 2, 2), np.float32)
    for y, x in np.ndindex(2, 2):
        cells[1:-1, 1:-1, :, y, x] = inputs[:, y::2, x::2].transpose(1, 2, 0)
    fine = through(cells.reshape(*cells.shape[:2], -1), "fine")
    middle = through(fine, "middle", stride=2)
    _add_doubled(middle, through(middle, "coarse", stride=2), layers["lift_coarse.0"])
    _add_doubled(fine, through(middle, "middle_up"), layers["lift_middle.0"])
    head = layers["head.0"]
    found = head[:-1].T @ through(fine, "fine_up").reshape(-1, len(head) - 1).T + head[-1:].T
    outputs = np.empty((len(found) // 4, height, width), np.float32)
    for y, x in np.ndindex(2, 2):
        outputs[:, y::2, x::2] = found.reshape(-1, 2, 2, *fine.shape[:2])[:, y, x, 1:-1, 1:-1]
    return outputs


def _add_doubled(values: Array, coarser: Array, matrix: Array) -> None:
    lifted = coarser.reshape(-1, coarser.shape[2]) @ matrix[:-1]
    lifted += matrix[-1]
    lifted = lifted.reshape(*coarser.shape[:2], 2, -1)[1:-1, 1:-1]
    for y in range(2):
        values[1 + y : -1 : 2, 1:-1] += lifted[:, :, y].reshape(len(lifted), -1, values.shape[2])
