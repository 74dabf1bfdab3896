"""A trained network within a classifier's file. Its weights are plain numbers, in base64."""

import base64
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import plane_count
from napari_egsis.engine.network.trained import Checkpoint, TrainedNetwork, Validation

_HALF = np.dtype("<f2")


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class _Matrix(Strict):
    columns: int = Field(gt=0)
    float16: str
    """The rows one after the other, as little-endian numbers of 16 bits."""


class _Validation(Strict):
    score: float = Field(ge=0, le=1)
    count: int = Field(gt=0)


class _Checkpoint(Strict):
    split: int = Field(ge=0, lt=2**32)
    steps: int = Field(ge=0)
    layers: dict[str, _Matrix]


class NetworkEntry(Strict):
    finds_objects: bool
    radius: Annotated[float, Field(ge=1, le=256)]
    validation: _Validation | None
    layers: dict[str, _Matrix]
    checkpoint: _Checkpoint | None

    def network(self, channels: int, classes: int) -> TrainedNetwork:
        """Raises `ValueError` unless the weights suit so many channels and classes."""
        inputs = plane_count(channels)
        outputs: tuple[int, ...] = (2,) if self.finds_objects else (2, classes)
        layers, saved = _layers(self.layers, inputs, outputs), self.checkpoint
        checkpoint, outputs = None, (layers["head.0"].shape[1] // 4,)
        if saved:
            checkpoint = Checkpoint(
                _layers(saved.layers, inputs, outputs), saved.split, saved.steps
            )
        validation = Validation(**self.validation.model_dump()) if self.validation else None
        return TrainedNetwork(layers, self.radius, self.finds_objects, validation, checkpoint)


def entry_of(network: TrainedNetwork) -> dict[str, Any]:
    saved = network.checkpoint
    return {
        "finds_objects": network.finds_objects,
        "radius": network.radius,
        "validation": network.validation and asdict(network.validation),
        "layers": _encoded(network.layers),
        "checkpoint": saved and vars(saved) | {"layers": _encoded(saved.layers)},
    }


def _encoded(layers: unet.Layers) -> dict[str, Any]:
    return {
        name: {
            "columns": matrix.shape[1],
            "float16": base64.b64encode(matrix.astype(_HALF).tobytes()).decode(),
        }
        for name, matrix in layers.items()
    }


def _layers(entries: dict[str, _Matrix], inputs: int, outputs: tuple[int, ...]) -> unet.Layers:
    """Decode the matrices. The compiled convolution trusts their shapes, so those are checked."""
    layers = {}
    for name, entry in entries.items():
        numbers = np.frombuffer(base64.b64decode(entry.float16, validate=True), _HALF)
        layers[name] = numbers.astype(np.float32).reshape(-1, entry.columns)
    shapes = {name: matrix.shape for name, matrix in layers.items()}
    if all(shapes != unet.shapes(inputs, count) for count in outputs):
        raise ValueError("its network does not match its channels and classes")
    if not all(np.isfinite(matrix).all() for matrix in layers.values()):
        raise ValueError("its network has weights that are not numbers")
    return layers
