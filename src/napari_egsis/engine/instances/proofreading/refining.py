"""Outline a small part of a plane with the seeded engine: a box's object, or a correction."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, OBJECT

Solve = Callable[[Array | None, Array | None], Array]
"""Takes seeds and a box, and gives the class of each pixel."""
_REACH = 2.5
"""A click that corrects an error lies near its middle, so the error ends at about twice the
click's distance from the outline. The search goes a little further."""
_LEAST_REACH = 6


def _reach(mask: Array, stroke: Array) -> float:
    """How many pixels from a stroke the outline of `mask` may move."""
    depth = ndimage.distance_transform_edt(mask) + ndimage.distance_transform_edt(~mask)
    return max(_REACH * float(depth[stroke].max()), _LEAST_REACH)


def refined(mask: Array, stroke: Array, solve: Solve, *, adding: bool) -> Array:
    """Add to an object, or remove from it, what lies around a stroke and looks like it."""
    side = mask if adding else ~mask
    if not (wrong := stroke & ~side).any():
        return mask
    distance = ndimage.distance_transform_edt(~wrong)
    # Some of the other side always stays, so that the engine sees what that looks like.
    reach = min(_reach(mask, wrong), float(np.quantile(distance[~side], 0.75)))
    seeds = np.where(side | wrong, OBJECT, BACKGROUND * (distance > reach)).astype(np.uint8)
    gained = wrong
    if (seeds == BACKGROUND).any():
        pieces = ndimage.label((solve(seeds, None) == OBJECT) & ~side)[0]
        gained = wrong | (np.isin(pieces, pieces[wrong]) & (pieces > 0))
    return mask | gained if adding else mask & ~gained


def core_of_box(box: Array, solve: Solve) -> Array:
    """The inner part of the object in a box, which is safe to take as a stroke on it."""
    found = box & (solve(None, box) == OBJECT) if not box.all() else box
    depth = ndimage.distance_transform_edt(np.pad(found if found.any() else box, 1))[1:-1, 1:-1]
    pieces = ndimage.label(depth >= depth.max() / 2)[0]
    return pieces == pieces.flat[depth.argmax()]
