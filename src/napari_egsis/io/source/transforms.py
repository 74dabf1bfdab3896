"""A napari layer's transform, as projects store it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array


def shear_matrix(options: Mapping[str, Any]) -> Array:
    count = len(options["scale"])
    shear = np.array(options.get("shear", np.eye(count)))
    if shear.ndim == 1:  # napari lists the upper triangle.
        shear = np.eye(count)
        shear[np.triu_indices(count, 1)] = options["shear"]
    return shear


def layer_matrix(options: Mapping[str, Any]) -> Array:
    """The affine matrix from a layer's pixels to the world, composed as napari composes it."""
    count = len(options["scale"])
    own, rotation = np.eye(count + 1), np.array(options.get("rotate", np.eye(count)))
    own[:-1, :-1] = rotation @ shear_matrix(options) @ np.diag(options["scale"])
    own[:-1, -1] = options.get("translate", 0)
    return np.array(options.get("affine", np.eye(count + 1))) @ own
