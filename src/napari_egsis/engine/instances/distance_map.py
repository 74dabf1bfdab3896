"""Run the network on an image, to get the foreground and a normalised distance map."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.scales import large_objects, scale_steps
from napari_egsis.engine.network import unet
from napari_egsis.engine.network.planes import ODDS, NetworkInputs, Plane, squashed
from napari_egsis.engine.network.trained import TrainedNetwork

NO_DATA = 12
"""The log-odds of the background where an image has no data."""
_VETO = 1.5
"""Odds against an object count again at this weight, or the network would overrule the user."""
_FINE_ODDS = 6.0
"""Large objects are shrunk for the network, so their outline adds the fine odds at this weight."""


class DistanceMap(NamedTuple):
    foreground: Array
    """The log-odds that a pixel belongs to an object."""
    height: Array
    """A pixel's depth: 0 on an object's outline, also where two touch, and 1 in its core."""


def distance_map_of(
    inputs: NetworkInputs,
    trained: TrainedNetwork | None = None,
    tick: Callable[[], None] = lambda: None,
) -> DistanceMap:
    """Run a network, by default the shipped one, at the scale of each size of object."""
    distances = _at_one_scale(inputs, trained, tick)
    for smaller, factor in scale_steps(inputs.larger):
        coarse = _at_one_scale(replace(inputs, radii=inputs.radii * factor), trained, tick)
        radii = inputs.radii * smaller, inputs.radii * factor
        large = large_objects(
            distances, coarse, radii, inputs.odds if inputs.generation > 1 else None
        )
        for values, others in zip(distances, coarse, strict=True):
            np.copyto(values, others, where=large)
    if inputs.unscanned is not None:
        distances.foreground[inputs.unscanned] = -NO_DATA
    return distances


def _at_one_scale(
    inputs: NetworkInputs, trained: TrainedNetwork | None, tick: Callable[[], None]
) -> DistanceMap:
    """Run the network on each plane. In a volume, an outline that any view sees counts."""
    foreground = np.zeros(inputs.window.shape, np.float32)
    height = np.ones_like(foreground)
    for plane in inputs.planes():
        tick()
        if trained:
            outputs = trained.outputs(plane, inputs)
        else:
            outputs = _by_shipped_network(plane, inputs, foreground[plane.index])
        outputs[1] = expit(outputs[1])
        outputs = plane.to_native(outputs)
        foreground[plane.index] += outputs[0]
        height[plane.index] *= outputs[1]
    if len(inputs.views) > 1:
        foreground /= len(inputs.views)
        np.cbrt(height, out=height)
    return DistanceMap(foreground, height)


def _by_shipped_network(plane: Plane, inputs: NetworkInputs, foreground: Array) -> Array:
    """The logits on the network's grid. What that grid is too coarse for goes into `foreground`."""
    planes = plane.inputs(inputs)
    outputs, weight = (
        unet.run(planes, unet.shipped(inputs.generation)),
        _FINE_ODDS * (1 - 2 * plane.zooms.min()),
    )
    if inputs.generation > 1:
        outputs[0] += _VETO * np.minimum(planes[ODDS], 0)
    if weight > 0 and inputs.odds is not None:
        outputs[0] -= np.float32(weight) * planes[ODDS]
        foreground += np.float32(weight) * squashed(inputs.odds[plane.index])
    return outputs
