"""Correct a followed slice by the few marks that it has."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.slices.sections import depths

_TOUCHING = np.ones((3, 3), bool)


def corrected(
    labels: Array, marks: Array, background: int, solve: Callable[[Array], Array]
) -> Array:
    """Segment the slice from its marks, and from what the `labels` are sure of away from those.

    Only changes that join a mark which the labels went against are taken.
    """
    wrong = (marks > 0) & (marks != labels)
    if not wrong.any():
        return labels
    away = ndimage.distance_transform_edt(~wrong)
    seeds = np.zeros_like(labels)
    pieces = label(labels, background=background)
    radius = 4.0
    for number, area in enumerate(ndimage.find_objects(pieces), 1):
        area = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in area)
        depth = depths(pieces[area] == number)
        core = (depth >= depth.max() / 2) & (away[area] > depth.max())
        seeds[area][core], radius = labels[area][core], max(radius, depth.max())
    # A loop of background goes around the objects, and around what is to join them.
    apart = ndimage.distance_transform_edt(labels == background) if pieces.any() else away + np.inf
    added = wrong & (marks != background)
    loop = abs(apart - radius / 2 - 2) < 1.5
    if added.any():
        beyond = ndimage.distance_transform_edt(~added)
        loop &= beyond > 2 * radius
        loop[[0, -1]] = loop[:, [0, -1]] = True
        loop &= (apart > radius / 2) & (beyond > min(2 * radius, beyond.max() / 2))
    seeds[loop] = background
    seeds = np.where(marks > 0, marks, seeds)
    found = solve(seeds) if np.ptp(seeds[seeds > 0]) else np.full_like(labels, seeds.max())
    changes = label(np.where(found != labels, found, 0))
    return np.where(np.isin(changes, changes[wrong]) & (changes > 0), found, labels)
