"""Tell class labels, whose background has an id, from objects, whose background is 0."""

from itertools import product
from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError

_PLANES, _SIDE = 32, 512
"""So many planes are looked at, with at most so many pixels along a side."""
_ERASED = 0.05
"""Fewer zeros than this share of the lowest id's pixels are erased pixels, and no background."""
_RIM = 0.2
"""The least share of the image's edge that a background holds."""
_CLASSES, _SPECK = 32, 4
"""More ids are no classes, and a piece of fewer pixels says nothing."""


def refuse_classes(labels: Any, name: str) -> None:
    """Objects without any 0 pass, such as confluent cells or a crop inside one object.

    `labels` may be lazy. If their first corner is mostly 0, nothing else is read.
    """
    shape = tuple(labels.shape)
    if len(shape) < 2 or 0 in shape or np.dtype(labels.dtype).kind not in "uif":
        return
    corner = np.asarray(labels[(0,) * (len(shape) - 2) + (slice(_SIDE),) * 2])
    if 2 * np.count_nonzero(corner) < corner.size:
        return
    count = round(_PLANES ** (1 / max(len(shape) - 2, 1)))
    places = product(*(range(0, n, -(-n // count)) for n in shape[:-2]))
    steps = tuple(slice(None, None, -(-n // _SIDE)) for n in shape[-2:])
    planes = (np.asarray(labels[place + steps]) for place in places)
    votes = [_are_classes(plane) for plane in planes if plane.min() < plane.max()]
    if votes and 2 * sum(votes) >= len(votes):
        raise InputError(
            f"The ids in {name} are classes, with 1 or their lowest id as the background. Objects "
            "need 0 for the background, and an id each. Get those from predict_objects, "
            "segment_objects, --objects or 'Part into objects', or number the pieces with "
            "scipy.ndimage.label(labels > 1). If 1 is indeed an object, give it another id."
        )


def _are_classes(plane: Array) -> bool:
    """Whether it lacks a background of 0, and 1 surrounds others or a few ids have many pieces."""
    ids, counts = np.unique(plane[plane > 0], return_counts=True)
    if len(ids) < 2 or plane.size - counts.sum() > _ERASED * counts[0]:
        return False
    rim = np.ones(plane.shape, bool)
    rim[1:-1, 1:-1] = False
    if np.mean(plane[rim] == BACKGROUND) >= _RIM:
        blobs = label(plane > BACKGROUND)
        if len(set(blobs[rim].tolist()) - {0}) < blobs.max():
            return True
    sizes = np.bincount(label(ids.searchsorted(plane, "right")).ravel())[1:]
    return len(ids) <= _CLASSES and 2 * int(np.sum(sizes >= _SPECK)) >= 3 * len(ids)
