"""The baseline: what seeds alone achieve, without a look at the image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size, checked_spacing
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, whole_numbers
from napari_egsis.errors import InputError


def nearest_seed(seeds: Any, *, spacing: Sequence[float] | None = None) -> Array:
    """Give each unlabelled pixel the label of the nearest seed.

    This never looks at the image, so it is the baseline that a method should beat.

    Parameters
    ----------
    seeds : array_like of int
        0 where unlabelled, and a class id elsewhere.
    spacing : sequence of float, optional
        A pixel's size along each spatial axis.

    Returns
    -------
    labels : ndarray of int
        Of the seeds' shape. Every pixel has one of their ids.

    Raises
    ------
    InputError
        If there are no seeds, or they are not whole numbers.

    Examples
    --------
    >>> import napari_egsis as egsis
    >>> egsis.nearest_seed([[1, 0, 0, 0, 0, 2]]).tolist()
    [[1, 1, 1, 2, 2, 2]]
    """
    check_size("The array of seeds", np.size(seeds))
    labels = whole_numbers(np.asarray(seeds), "The seeds", "Leave unlabelled pixels 0.")
    if not labels.any():
        raise InputError("There are no seeds. Paint the background and the object.")
    steps = checked_spacing(spacing, labels.ndim)
    nearest = distance_transform_edt(
        labels == 0, steps, return_distances=False, return_indices=True
    )
    return np.asarray(labels[tuple(nearest)])


def blind_fill(seeds: Array, spacing: Sequence[float] | None) -> Array:
    """Label each pixel as its nearest seed or, if all the seeds are background, fill the box."""
    if seeds.max() == BACKGROUND:
        return np.where(seeds == 0, OBJECT, BACKGROUND).astype(np.uint8)
    return nearest_seed(seeds, spacing=spacing)
