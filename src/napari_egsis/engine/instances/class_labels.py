"""Tell class labels, whose background has an id, from objects, whose background is 0."""

from itertools import product
from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError

_PLANES, _SIDE = 32, 512
"""At most this many planes are checked, with at most this many pixels along a side."""
_ERASED = 0.05
"""Zeros on less than this share of the lowest id's area were erased, and are no background."""
_RIM = 0.2
"""A background holds at least this share of the image's edge."""
_CLASSES, _SPECK = 32, 4
"""Class labels have at most this many ids, and pieces of fewer pixels than this are ignored."""


def refuse_classes(labels: Any, name: str) -> None:
    """Refuse class labels where objects are needed. Objects without a 0, as confluent cells, pass.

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
            "segment_objects, --objects or 'Split into objects', or number the pieces with "
            "scipy.ndimage.label(labels > 1). If 1 is indeed an object, give it another id."
        )


def _are_classes(plane: Array) -> bool:
    """Whether a plane lacks 0, and either 1 surrounds other ids or a few ids have many pieces."""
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
