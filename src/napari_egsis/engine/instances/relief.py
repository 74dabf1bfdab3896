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
from napari_egsis.engine.instances.scales import ladder, large_objects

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
class Cues:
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


class Relief(NamedTuple):
    foreground: Array
    """The log-odds that a pixel belongs to an object."""
    height: Array
    """A pixel's depth: 0 on an object's outline, also where two touch, and 1 in its core."""


def plane_at(axis: int, number: int) -> tuple[slice | int, ...]:
    return (slice(None),) * axis + (number,)


def radii_of(prediction: Prediction) -> Array:
    scene = prediction.scene
    return prediction.model.morphology.radius / np.multiply(scene.pyramid.spacing, scene.zoom)


def surroundings(prediction: Prediction, window: Window) -> Window:
    """The window with the halo that its objects depend on."""
    radii, shape = radii_of(prediction), prediction.scene.native_shape
    radii = radii * max(prediction.model.morphology.factors, default=1)
    if shape[0] == 1:
        halo = np.minimum(FILTERS_REACH + _REACH * np.maximum(radii, RADIUS / 2), _FARTHEST)
    else:
        halo = np.minimum([4, 16, 16] + _REACH_IN_VOLUME * radii, _FARTHEST_IN_VOLUME)
    return window.grown(np.ceil(halo), shape, prediction.grid.blocks[3])


def cues_of(
    prediction: Prediction, window: Window, marks: Array | None, tick: Callable[[], None]
) -> tuple[Cues, Array]:
    """The network's inputs for a window, and the classifier's (class, z, y, x) scores."""
    morphology, (scores, _) = prediction.model.morphology, prediction.scores(window, tick)
    mixed = np.zeros((len(morphology.mixtures), *window.shape), np.float32)
    for channel, exposure in enumerate(prediction.exposures):
        if exposure.finds:
            values = exposure.apply(prediction.scene.stored(channel, window))
            for total, weights in zip(mixed, morphology.mixtures, strict=True):
                total += np.float32(weights[channel]) * values
    if (unscanned := prediction.unscanned(window)) is not None:
        mixed[:, unscanned] = 0
    odds, radii = scores[1:].max(axis=0) - scores[0], radii_of(prediction)
    brightness, factors = mixed.max(axis=0), morphology.factors
    return Cues(window, brightness, odds, marks, radii, morphology.length, factors), scores


def relief_of(cues: Cues, tick: Callable[[], None] = lambda: None) -> Relief:
    """Run the network at the scale of each size of object, from the smallest up."""
    relief = _at_one_scale(cues, tick)
    for smaller, factor in ladder(cues.larger):
        coarse = _at_one_scale(replace(cues, radii=cues.radii * factor), tick)
        large = large_objects(relief, coarse, (cues.radii * smaller, cues.radii * factor))
        for values, others in zip(relief, coarse, strict=True):
            np.copyto(values, others, where=large)
    return relief


def _at_one_scale(cues: Cues, tick: Callable[[], None]) -> Relief:
    """Run the network on each plane. In a volume, an outline that any view sees counts."""
    views = [(1, 2), (0, 2), (0, 1)] if cues.radii[0] >= _SIDE_VIEWS else [(1, 2)]
    foreground = np.zeros(cues.window.shape, np.float32)
    height = np.ones_like(foreground)
    for axes in views:
        (across,) = {0, 1, 2} - set(axes)
        for number in range(cues.window.shape[across]):
            tick()
            inputs, grid, zooms = network_inputs(cues, axes, number)
            outputs, plane = network.run(inputs), plane_at(across, number)
            outputs[1] = expit(outputs[1])
            if detail := _DETAIL * max(1 - 2 * float(zooms.min()), 0):
                outputs[0] -= detail * inputs[1]
                foreground[plane] += detail * _squashed(cues.odds[plane])
            for axis in (-1, -2):
                centres = np.arange(cues.window.shape[axes[axis]]) + 0.5
                places = (centres + cues.window.starts[axes[axis]]) * zooms[axis]
                outputs = interpolated(outputs, places - 0.5 - grid.starts[axis], axis)
            foreground[plane] += outputs[0]
            height[plane] *= outputs[1]
    if len(views) > 1:
        foreground /= len(views)
        np.cbrt(height, out=height)
    return Relief(foreground, height)


def network_inputs(cues: Cues, axes: tuple[int, int], number: int) -> tuple[Array, Window, Array]:
    """One plane's (4, row, column) inputs, their window on the network's grid, and its zooms.

    That grid is fixed to the image, so that tiles agree.
    """
    (across,), chosen = {0, 1, 2} - set(axes), list(axes)
    plane = plane_at(across, number)
    zooms = RADIUS / cues.radii[chosen]
    zooms *= min(_MOST_ZOOM * cues.radii.max() / RADIUS, 1)
    own = Window.of(np.take(cues.window.starts, chosen), np.take(cues.window.stops, chosen))
    grid = own.scaled(zooms).grown(0, [2**62] * 2, network.STRIDE)
    values = np.stack([cues.brightness[plane], cues.odds[plane].clip(-12, 12)], dtype=np.float32)
    sigmas = 0.4 * np.sqrt(np.maximum(zooms**-2 - 1, 0))  # Against aliasing.
    values = blur(values[:, None], np.array([0, *sigmas]))[:, 0]
    for axis in (-2, -1):
        places = (np.arange(grid.starts[axis], grid.stops[axis]) + 0.5) / zooms[axis]
        values = interpolated(values, places - 0.5 - own.starts[axis], axis)
    inputs = np.zeros((4, *grid.shape), np.float32)
    inputs[0], inputs[1] = arcsinh(4 * values[0]) / 2, _squashed(values[1])
    inputs[3] = np.log2(np.clip(cues.length / 3, 1, 4)) / 2
    if cues.marks is not None:
        marks = cues.marks[plane]
        for sign, painted in ((-1, marks == 1), (1, marks > 1)):
            pixels = np.column_stack(np.divmod(np.flatnonzero(painted), painted.shape[1]))
            cells = ((pixels + own.starts + 0.5) * zooms).astype(np.intp) - grid.starts
            inputs[2][*cells.T] = sign
    return inputs, grid, zooms


def _squashed(odds: Array) -> Array:
    return arcsinh(odds.clip(-12, 12)) / 2
