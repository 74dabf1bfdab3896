"""What a network needs to find the objects in a window: its halo, and its inputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.prediction import FILTERS_REACH, Prediction
from napari_egsis.engine.network.planes import RADIUS, NetworkInputs

_REACH, _REACH_IN_VOLUME = 8, 3
"""The halo in object radii, which covers the network's view and the rest of an object."""
_FARTHEST, _FARTHEST_IN_VOLUME = (0, 288, 288), (16, 48, 48)


def radii_of(prediction: Prediction) -> Array:
    return prediction.in_pixels(prediction.model.morphology.radius)


def surroundings(prediction: Prediction, window: Window) -> Window:
    """The window with the halo that its objects depend on."""
    radii, shape = radii_of(prediction), prediction.scene.native_shape
    radii = radii * max(prediction.model.morphology.factors, default=1)
    if shape[0] == 1:
        halo = np.minimum(FILTERS_REACH + _REACH * np.maximum(radii, RADIUS / 2), _FARTHEST)
    else:
        halo = np.minimum([4, 16, 16] + _REACH_IN_VOLUME * radii, _FARTHEST_IN_VOLUME)
    halo = np.maximum(np.ceil(halo), prediction.network_halo)
    return window.grown(halo, shape, prediction.grid.blocks[3])


def inputs_of(
    prediction: Prediction, window: Window, marks: Array | None, tick: Callable[[], None]
) -> tuple[NetworkInputs, Array]:
    """The network's inputs for a window, and the classifier's (class, z, y, x) scores."""
    model = prediction.model
    if not model.trained_for_objects:
        scores, _ = prediction.scores(window, tick)
        odds = scores[1:].max(axis=0) - scores[0]
        return replace(prediction.network_inputs(window), odds=odds, marks=marks), scores
    if len(model.ids) > 2 or model.has_dim_negatives:
        scores, _ = prediction.linear_scores(window, tick)
    else:
        scores = np.broadcast_to(np.float32(0), (2, *window.shape))
    return replace(prediction.trained_inputs(window), marks=marks), scores
