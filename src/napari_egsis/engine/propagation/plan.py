"""Decide whether marks are propagated, along which axis, and from which slices."""

from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.image.masks import slice_areas
from napari_egsis.engine.seeds import BACKGROUND, Seeds

_KEY_SHARE = 0.25
"""A slice with under this share of the best slice's marks, or of its background, only corrects."""
_MAX_PIXEL_ASPECT = 2.0
_MIN_SLICE_WIDTH = 8


@dataclass(frozen=True)
class PropagationPlan:
    axis: int
    key_slices: list[int]
    """The slices that are segmented from their own marks alone, the best marked first."""
    corrections: list[int]
    """The other marked slices, the nearest to a key slice first."""
    seeds: Seeds
    """The seeds to use. A box on single slices adds background to those slices only."""


def plan_for(
    seeds: Seeds, painted: Array, box: Array | None, layout: Layout, *, sam: bool, drawn: bool
) -> PropagationPlan | None:
    """Return None where the 3D graph is better, or where no slice can start.

    The graph is better if most slices are fully marked, and they are thin or hold a trimap.
    `painted` masks the seeds that the user gave, as opposed to the background around a `box`.
    With `sam`, which knows only planes, marks are propagated wherever that can be done, and boxes
    that were `drawn` slice by slice each start an object, even if they are identical.
    """
    areas, spacing = slice_areas(painted if box is None else box), layout.spacing
    axis = max(range(3), key=lambda a: (areas[a].max(), spacing[a], -a))
    separate = sam and drawn and not areas[axis].all()
    solid = box is not None and not separate and _is_solid(box, axis)
    axis = int(np.argmax(spacing)) if solid else axis
    area, steps = areas[axis], np.delete(spacing, axis)
    adjacent = 1 in np.diff(np.flatnonzero(area))
    oblong = steps.max() > _MAX_PIXEL_ASPECT * steps.min()
    if np.delete(painted.shape, axis).min() < _MIN_SLICE_WIDTH:
        return None
    if not sam and (oblong if box is None else adjacent):
        return None
    if box is not None and not adjacent and (painted & (seeds.marks == 1))[~box].all():
        painted = painted & box  # A trimap file marks its box by background on all else.
    planes = np.moveaxis(seeds.marks * painted, axis, 0)
    marked = np.flatnonzero(planes.any(axis=(1, 2))).tolist()
    ids = {z: set(seeds.ids[np.unique(planes[z][planes[z] > 0]) - 1].tolist()) for z in marked}
    if box is None:
        able = [z for z in marked if ids[z] > {seeds.ids.min()}]
        keys = [z for z in able if area[z] >= _KEY_SHARE * area[able].max()]
        ground = planes == seeds.ids.argmin() + 1
        if keys and not sam:
            lengths = {z: np.count_nonzero(ground[z]) for z in able}
            keys = [z for z in keys if lengths[z] >= _KEY_SHARE * max(lengths[k] for k in keys)]
            first = max(keys, key=lambda z: (len(ids[z]), area[z], -z))
            is_full = 2 * sum(len(ids[z]) == len(ids[first]) for z in keys) > len(area)
            is_thin = spacing[axis] <= _MAX_PIXEL_ASPECT * steps.min()
            if is_full and (is_thin or 2 * area.sum() > painted.size):
                return None
            enclosed = [z for z in keys if _encloses(ground[z], planes[z] > 0)]
            keys = enclosed if first in enclosed else keys
    else:
        keys = np.flatnonzero(area).tolist()
        if solid:
            keys = [keys[len(keys) // 2]]
        else:
            planes[keys] = np.moveaxis(seeds.marks, axis, 0)[keys]
            seeds = replace(seeds, marks=np.moveaxis(planes, 0, axis))
    if sam and BACKGROUND in seeds.ids:
        keys += [z for z in marked if z not in keys and ids[z] - {BACKGROUND}]
    if not keys:
        return None
    keys.sort(key=lambda z: (-len(ids[z]) if box is None else 0, -area[z], z))
    others = sorted(set(marked) - set(keys), key=lambda z: (min(abs(z - k) for k in keys), z))
    return PropagationPlan(axis, keys, others, seeds)


def _encloses(ground: Array, marks: Array) -> bool:
    """Whether background strokes lie on all sides of the middle of the other `marks`."""
    middle = np.argwhere(marks & ~ground).mean(axis=0)
    angles = np.sort(np.arctan2(*(np.argwhere(ground) - middle).T))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() < np.pi)


def _is_solid(box: Array, axis: int) -> bool:
    """Whether a mask is one box through several slices, and not a different box on each."""
    planes = np.moveaxis(box, axis, 0)
    used = np.flatnonzero(planes.any(axis=(1, 2)))
    return len(used) > 2 and any(np.array_equal(planes[z], planes[z + 1]) for z in used[:-1])
