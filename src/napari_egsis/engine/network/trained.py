"""A network that was trained on the user's examples, and how well it did on held-out ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import NetworkInputs, Plane

_POSES = ((1, 1, 0), (-1, -1, 1), (1, -1, 3), (-1, 1, 6))
"""Ways to show a plane: the directions of its rows and columns, and a shift in pixels."""
_MOST_WORK = 1.3
"""Poses are averaged while the network sees at most this many pixels for each of the image's."""
_NORMAL_90 = 1.645


@dataclass(frozen=True)
class Validation:
    """The accuracy on held-out examples, of the network as it was before it learned from them."""

    score: float
    """The F1 of the objects or, for pixel classes, the mean IoU without the background."""
    count: int
    """How many objects, or labelled blocks of the image, were held out."""

    @property
    def is_poor(self) -> bool:
        return self.score < 0.5

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 90% interval, as if each held-out example were right or wrong."""
        weight = _NORMAL_90**2 / self.count
        middle = self.score + weight / 2
        spread = math.sqrt(weight * self.score * (1 - self.score) + weight**2 / 4)
        return max(middle - spread, 0) / (1 + weight), min((middle + spread) / (1 + weight), 1)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The network before it saw the held-out examples. Further training starts from here."""

    layers: unet.Layers
    split: int
    """The seed that chooses the held-out blocks of each image."""
    steps: int
    """How many steps of training led to it."""


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    layers: unet.Layers
    radius: float
    """The size that is resampled to the network's usual radius, in pixels of the finest axis."""
    finds_objects: bool
    """Whether its outputs are the foreground and the height. Otherwise, each is a class."""
    validation: Validation | None = None
    checkpoint: Checkpoint | None = None

    @property
    def input_count(self) -> int:
        return (len(self.layers["fine.0"]) - 1) // (9 * 4)

    @property
    def output_count(self) -> int:
        return int(self.layers["head.0"].shape[1]) // 4

    def outputs(self, plane: Plane, inputs: NetworkInputs) -> Array:
        """The (output, row, column) logits on the network's grid, as a mean over several poses."""
        planes, work = plane.inputs(inputs), plane.zooms.prod() * len(inputs.views)
        poses = _POSES[: max(int(_MOST_WORK / work), 1)]
        return np.mean([self._posed(planes, *pose) for pose in poses], axis=0)

    def class_scores(self, inputs: NetworkInputs, tick: Callable[[], None]) -> Array:
        """The (class, z, y, x) log-odds of a network for pixel classes."""
        scores = np.zeros((self.output_count, *inputs.window.shape), np.float32)
        for plane in inputs.planes():
            tick()
            scores[:, *plane.index] += plane.to_native(self.outputs(plane, inputs))
        return (scores - scores[0]) / len(inputs.views)

    def _posed(self, planes: Array, down: int, across: int, shift: int) -> Array:
        margin = shift, -shift % unet.STRIDE
        shown = np.pad(planes[:, ::down, ::across], [(0, 0), margin, margin], "edge")
        rows, columns = (slice(shift, shift + length) for length in planes.shape[1:])
        return unet.run(shown, self.layers)[:, rows, columns][:, ::down, ::across]
