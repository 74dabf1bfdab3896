"""The default method's two small networks. `python -m training.seeded` makes their weights."""

from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.network import unet

Name = Literal["trimap", "correction"]


def predict(name: Name, planes: Array) -> Array:
    """Map a network's (plane, y, x) inputs to its (y, x) log-odds."""
    return np.asarray(unet.run(planes, weights_of(name))[0])


@cache
def weights_of(name: Name) -> unet.Layers:
    return unet.read_layers(files(__package__) / name / "weights.npz")
