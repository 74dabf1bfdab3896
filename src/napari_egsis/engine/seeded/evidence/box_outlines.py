"""Fill a box that is given as its outline. A band that is wide for its hole stays a ring."""

from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import label
from skimage.morphology import convex_hull_image

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import bounds, mean_width, slice_areas
from napari_egsis.engine.seeds import BACKGROUND, whole_numbers
from napari_egsis.errors import InputError

_CLOSED_LINE, _OPEN_LINE = 3, 5
"""A closed and an open line of up to these widths, in pixels, count as outlines."""
_THIN = 0.4
"""An outline's width is at most this share of the radius of what it encloses."""
_SOLID = 0.6
"""A mask with this share of its bounding box, or of an equal square's width, is no outline."""


def filled_box(box: Any, seeds: Any) -> tuple[Array, Any]:
    """The mask of what the box holds, and the seeds that go with it.

    The outline may be the mask's nonzero pixels, or its only zeros. Seeds that put background on
    all but the outline, as a trimap does, lose that inside.
    """
    given = whole_numbers(np.asarray(box), "The box", "Give a mask that is true inside.") > 0
    if not given.any():
        return given, seeds
    mask = given.squeeze() if given.ndim == 3 else given
    if mask.ndim < 2 or 1 in mask.shape:
        return given, seeds
    if all(mask.take([0, -1], axis).all() for axis in (-2, -1)) and 2 * mask.sum() > mask.size:
        enclosed = filled(~mask) & mask
        return enclosed.reshape(given.shape) if enclosed.any() else given, seeds
    inside = filled(mask)
    _check_closed(inside)
    inside = inside.reshape(given.shape)
    if seeds is not None and (added := inside & ~given).any() and np.asarray(seeds)[~given].all():
        seeds = np.asarray(seeds) * ~(added & (np.asarray(seeds) == BACKGROUND))
    return inside, seeds


def filled(mask: Array) -> Array:
    """Fill a mask's closed outlines: in a volume, closed surfaces and the loops on any slice."""
    if _is_solid(mask):
        return mask
    whole = mask | _enclosed(mask)
    for axis in range(3) if mask.ndim == 3 else ():
        for plane in np.moveaxis(whole, axis, 0):
            if not _is_solid(plane):
                plane |= _enclosed(plane)
    return whole


def _enclosed(mask: Array) -> Array:
    """What the thin lines of a mask enclose, also together with an edge or corner of the image."""
    found, pieces = np.zeros_like(mask), label(mask)
    for number, window in enumerate(ndimage.find_objects(pieces), 1):
        near = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in window)
        piece = pieces[near] == number
        regions = label(~piece, connectivity=1)
        sides = [
            set(np.unique(regions.take(end, axis)).tolist())
            for axis in range(mask.ndim)
            for end in (0, -1)
        ]
        outside = set.intersection(*sides) - {0} or set.union(*sides)
        holes = ~piece & ~np.isin(regions, list(outside))
        hole = mean_width(holes)
        if holes.any() and mean_width(piece) <= max(min(_CLOSED_LINE, hole), _THIN * hole):
            found[near] |= holes
    return found


def _check_closed(mask: Array) -> None:
    """Refuse an open outline. In a volume, the fullest slice and the middle one are checked."""
    plane, middle = mask, []
    if mask.ndim == 3:
        counts = slice_areas(mask)
        axis, used = max(range(3), key=lambda a: counts[a].max()), np.flatnonzero(counts[0])
        plane, middle = mask.take(counts[axis].argmax(), axis), [mask[used[len(used) // 2]]]
    lines = mean_width(plane) < 2 and plane.sum() >= _OPEN_LINE * _CLOSED_LINE
    if lines or any(map(_is_open_loop, [plane, *middle])):
        raise InputError(
            "The box is a line that encloses nothing. Close its outline, or give a mask that is "
            "true all over the inside."
        )


def _is_open_loop(plane: Array) -> bool:
    """Whether the largest piece is a thin line around a concavity that fills most of its hull."""
    if _is_solid(plane) or _is_solid(piece := _largest(plane)):
        return False
    hull = convex_hull_image(piece)
    bay = _largest(hull & ~piece)
    hole = mean_width(bay)
    thin = mean_width(piece) <= min(max(_OPEN_LINE, hole / 8), _THIN * hole)
    return thin and 2 * bay.sum() > hull.sum()


def _is_solid(mask: Array) -> bool:
    """Whether a mask is too compact to be an outline. An empty mask counts as solid."""
    if mean_width(mask) >= _SOLID / mask.ndim * np.count_nonzero(mask) ** (1 / mask.ndim):
        return True
    return mask[bounds(mask).slices].mean() > _SOLID


def _largest(mask: Array) -> Array:
    pieces = label(mask)
    return pieces == 1 + np.bincount(pieces.ravel(), minlength=2)[1:].argmax()
