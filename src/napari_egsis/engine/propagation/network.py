"""The U-Net that outlines an object on a slice, given its outline on this or the previous slice.

`python -m training.following` makes its weights from generated stacks.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.network import unet

PLANES = 9
"""The number of input planes, which `ObjectModel.inputs` makes."""
OF_LAST_SLICE = [1, 4, 5, 6]
"""The planes that show the last slice: its brightness, appearance, object and other objects."""


@cache
def _layers() -> unet.Layers:
    return unet.read_layers(files(__package__) / "weights.npz")


def object_odds(planes: Array) -> Array:
    """The object's log-odds, averaged over the planes' four quarter turns."""
    turned = [np.rot90(_run(np.rot90(planes, turns, (1, 2))), -turns) for turns in range(4)]
    return np.asarray(np.mean(turned, axis=0))


def _run(planes: Array) -> Array:
    height, width = planes.shape[1:]
    padding = [(0, 0), (0, -height % unet.STRIDE), (0, -width % unet.STRIDE)]
    return unet.run(np.pad(planes, padding), _layers())[0, :height, :width]


def uncertainty_of(odds: Array) -> float:
    """One less the IoU that the log-odds expect of their own mask."""
    shares, mask = expit(odds), odds > 0
    return float(1 - shares[mask].sum() / max(np.maximum(shares, mask).sum(), 1))
