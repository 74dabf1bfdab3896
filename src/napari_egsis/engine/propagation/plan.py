"""Decide whether marks are propagated, along which axis, and from which slices."""

from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, Seeds

_KEY_SHARE = 0.25
"""A slice with under this share of the best marked slice's marks is only a correction."""
_MAX_PIXEL_ASPECT = 2.0
_MIN_SLICE_WIDTH = 8


@dataclass(frozen=True)
class PropagationPlan:
    axis: int
    key_slices: list[int]
    """The slices that are segmented from their own marks alone, the best marked first."""
    corrections: list[int]
    """The other marked slices, the nearest to an anchor first."""
    solid: bool
    """Whether the box is one through the slices, and so bounds the object."""

    def within(self, box: Array, boxed: Seeds, painted: Seeds) -> Seeds:
        """A box on single slices says nothing about the others, where only paint counts."""
        if self.solid:
            return boxed
        amounts = np.count_nonzero(box, axis=tuple({0, 1, 2} - {self.axis}), keepdims=True)
        return replace(boxed, marks=np.where(amounts > 0, boxed.marks, painted.marks))


def plan_for(
    seeds: Seeds, box: Array | None, spacing: tuple[float, ...], *, uses_sam: bool, drawn: bool
) -> PropagationPlan | None:
    """None where the volume's graph is better: most slices are marked, or none can start.

    `seeds` are those that are painted. A prior knows only planes, so what is `uses_sam` by one is
    followed wherever that can be done, and boxes that were `drawn` for it each stay on their slice.
    """
    used = seeds.marks > 0 if box is None else box
    counts = [np.count_nonzero(used, axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    axis = max(range(3), key=lambda a: (counts[a].max(), spacing[a], -a))
    each_its_own = uses_sam and drawn and not counts[axis].all()
    solid = box is not None and not each_its_own and _is_solid(box, axis)
    if solid:
        axis = int(np.argmax(spacing))
    steps, sides = np.delete(spacing, axis), np.delete(used.shape, axis)
    if sides.min() < _MIN_SLICE_WIDTH or (
        steps.max() > _MAX_PIXEL_ASPECT * steps.min() and not uses_sam
    ):
        return None
    amounts, planes = counts[axis], np.moveaxis(seeds.marks, axis, 0)
    marked = np.flatnonzero(planes.any(axis=(1, 2))).tolist()
    ids = {z: set(seeds.ids[np.unique(planes[z][planes[z] > 0]) - 1].tolist()) for z in marked}
    if box is None:
        able = [z for z in marked if ids[z] > {seeds.ids.min()}]
        full = amounts >= _KEY_SHARE * amounts[able].max(initial=0)
        key_slices, dense = [z for z in able if full[z]], 2 * full.sum() > len(full)
    else:
        key_slices, dense = np.flatnonzero(amounts).tolist(), _has_neighbors(amounts)
        key_slices = [key_slices[len(key_slices) // 2]] if solid else key_slices
    if dense and not uses_sam:
        return None
    if uses_sam and BACKGROUND in seeds.ids:
        key_slices += [z for z in marked if z not in key_slices and ids[z] - {BACKGROUND}]
    if not key_slices:
        return None
    others = sorted(
        set(marked) - set(key_slices), key=lambda z: (min(abs(z - a) for a in key_slices), z)
    )
    return PropagationPlan(axis, sorted(key_slices, key=lambda z: (-amounts[z], z)), others, solid)


def _has_neighbors(amounts: Array) -> bool:
    return 1 in np.diff(np.flatnonzero(amounts))


def _is_solid(box: Array, axis: int) -> bool:
    """Whether a mask is one box through several slices, and not a different box on each."""
    planes = np.moveaxis(box, axis, 0)
    used = np.flatnonzero(planes.any(axis=(1, 2)))
    return len(used) > 2 and any(np.array_equal(planes[z], planes[z + 1]) for z in used[:-1])
