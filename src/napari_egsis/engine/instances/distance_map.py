"""Run the network on an image, to get the foreground and a normalised distance map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.classifier.prediction import FILTERS_REACH, Prediction
from napari_egsis.engine.image.colors import blur
from napari_egsis.engine.image.intensity import arcsinh
from napari_egsis.engine.instances import network
from napari_egsis.engine.instances.scales import large_objects, scale_steps

RADIUS = 6.0
"""Images are resampled so that the painted objects have this radius, in the network's pixels."""
_MOST_ZOOM = 2.0
_DETAIL = 6.0
"""Large objects are shrunk for the network, so their outline adds the fine odds at this weight."""
_SIDE_VIEWS = 1.5
"""A volume is also run from the side if an object's radius spans this many slices."""
_REACH, _REACH_IN_VOLUME = 8, 3
"""The halo in object radii, which covers the network's view and the rest of an object."""
_FARTHEST, _FARTHEST_IN_VOLUME = (0, 288, 288), (16, 48, 48)


@dataclass(frozen=True, eq=False)
class NetworkInputs:
    """The network's inputs for a window of the native grid."""

    window: Window
    brightness: Array
    odds: Array
    """The classifier's log-odds of any object."""
    marks: Array | None
    """The marks: 1 on the background's strokes, and more on those of objects."""
    radii: Array
    """The objects' radius in pixels, along z, y and x."""
    length: float
    larger: tuple[float, ...] = ()
    """The further sizes of the objects, as multiples of `radii`."""


class DistanceMap(NamedTuple):
    foreground: Array
    """The log-odds that a pixel belongs to an object."""
    height: Array
    """A pixel's depth: 0 on an object's outline, also where two touch, and 1 in its core."""


def plane_at(axis: int, number: int) -> tuple[slice | int, ...]:
    return (slice(None),) * axis + (number,)


def radii_of(prediction: Prediction) -> Array:
    image = prediction.scene
    return prediction.model.morphology.radius / np.multiply(image.pyramid.spacing, image.zoom)


def surroundings(prediction: Prediction, window: Window) -> Window:
    """The window with the halo that its objects depend on."""
    radii, shape = radii_of(prediction), prediction.scene.native_shape
    radii = radii * max(prediction.model.morphology.factors, default=1)
    if shape[0] == 1:
        halo = np.minimum(FILTERS_REACH + _REACH * np.maximum(radii, RADIUS / 2), _FARTHEST)
    else:
        halo = np.minimum([4, 16, 16] + _REACH_IN_VOLUME * radii, _FARTHEST_IN_VOLUME)
    return window.grown(np.ceil(halo), shape, prediction.grid.blocks[3])


def inputs_of(
    prediction: Prediction, window: Window, marks: Array | None, tick: Callable[[], None]
) -> tuple[NetworkInputs, Array]:
    """The network's inputs for a window, and the classifier's (class, z, y, x) scores."""
    morphology, (scores, _) = prediction.model.morphology, prediction.scores(window, tick)
    mixed = np.zeros((len(morphology.mixtures), *window.shape), np.float32)
    for channel, norm in enumerate(prediction.norms):
        if norm.finds:
            values = norm.apply(prediction.scene.stored(channel, window))
            for total, weights in zip(mixed, morphology.mixtures, strict=True):
                total += np.float32(weights[channel]) * values
    if (unscanned := prediction.unscanned(window)) is not None:
        mixed[:, unscanned] = 0
    odds, radii = scores[1:].max(axis=0) - scores[0], radii_of(prediction)
    brightness, factors = mixed.max(axis=0), morphology.factors
    return NetworkInputs(window, brightness, odds, marks, radii, morphology.length, factors), scores


def distance_map_of(inputs: NetworkInputs, tick: Callable[[], None] = lambda: None) -> DistanceMap:
    """Run the network at the scale of each size of object, from the smallest up."""
    distances = _at_one_scale(inputs, tick)
    for smaller, factor in scale_steps(inputs.larger):
        coarse = _at_one_scale(replace(inputs, radii=inputs.radii * factor), tick)
        large = large_objects(distances, coarse, (inputs.radii * smaller, inputs.radii * factor))
        for values, others in zip(distances, coarse, strict=True):
            np.copyto(values, others, where=large)
    return distances


def _at_one_scale(inputs: NetworkInputs, tick: Callable[[], None]) -> DistanceMap:
    """Run the network on each plane. In a volume, an outline that any view sees counts."""
    views = [(1, 2), (0, 2), (0, 1)] if inputs.radii[0] >= _SIDE_VIEWS else [(1, 2)]
    foreground = np.zeros(inputs.window.shape, np.float32)
    height = np.ones_like(foreground)
    for axes in views:
        (across,) = {0, 1, 2} - set(axes)
        for number in range(inputs.window.shape[across]):
            tick()
            planes, grid, zooms = input_planes(inputs, axes, number)
            outputs, plane = network.run(planes), plane_at(across, number)
            outputs[1] = expit(outputs[1])
            if detail := _DETAIL * max(1 - 2 * float(zooms.min()), 0):
                outputs[0] -= detail * planes[1]
                foreground[plane] += detail * _squashed(inputs.odds[plane])
            for axis in (-1, -2):
                centres = np.arange(inputs.window.shape[axes[axis]]) + 0.5
                places = (centres + inputs.window.starts[axes[axis]]) * zooms[axis]
                outputs = interpolated(outputs, places - 0.5 - grid.starts[axis], axis)
            foreground[plane] += outputs[0]
            height[plane] *= outputs[1]
    if len(views) > 1:
        foreground /= len(views)
        np.cbrt(height, out=height)
    return DistanceMap(foreground, height)


def input_planes(
    inputs: NetworkInputs, axes: tuple[int, int], number: int
) -> tuple[Array, Window, Array]:
    """One plane's (4, row, column) inputs, their window on the network's grid, and its zooms.

    That grid is fixed to the image, so that tiles agree.
    """
    (across,), chosen = {0, 1, 2} - set(axes), list(axes)
    plane = plane_at(across, number)
    zooms = RADIUS / inputs.radii[chosen]
    zooms *= min(_MOST_ZOOM * inputs.radii.max() / RADIUS, 1)
    own = Window.of(np.take(inputs.window.starts, chosen), np.take(inputs.window.stops, chosen))
    grid = own.scaled(zooms).grown(0, [2**62] * 2, network.STRIDE)
    values = np.stack(
        [inputs.brightness[plane], inputs.odds[plane].clip(-12, 12)], dtype=np.float32
    )
    sigmas = 0.4 * np.sqrt(np.maximum(zooms**-2 - 1, 0))  # Against aliasing.
    values = blur(values[:, None], np.array([0, *sigmas]))[:, 0]
    for axis in (-2, -1):
        places = (np.arange(grid.starts[axis], grid.stops[axis]) + 0.5) / zooms[axis]
        values = interpolated(values, places - 0.5 - own.starts[axis], axis)
    planes = np.zeros((4, *grid.shape), np.float32)
    planes[0], planes[1] = arcsinh(4 * values[0]) / 2, _squashed(values[1])
    planes[3] = np.log2(np.clip(inputs.length / 3, 1, 4)) / 2
    if inputs.marks is not None:
        marks = inputs.marks[plane]
        for sign, painted in ((-1, marks == 1), (1, marks > 1)):
            pixels = np.column_stack(np.divmod(np.flatnonzero(painted), painted.shape[1]))
            cells = ((pixels + own.starts + 0.5) * zooms).astype(np.intp) - grid.starts
            planes[2][*cells.T] = sign
    return planes, grid, zooms


def _squashed(odds: Array) -> Array:
    return arcsinh(odds.clip(-12, 12)) / 2
