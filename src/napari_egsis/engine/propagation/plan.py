"""Whether marks are to be followed, along which axis, and which slices they start from."""

from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, Seeds

_FULL = 0.25
"""A slice with less than this share of the best marked one's marks only corrects."""
_OBLONG = 2.0
"""The most that a slice's pixels may be longer than wide."""
_NARROWEST = 8
"""In pixels, of a slice."""


@dataclass(frozen=True)
class Plan:
    axis: int
    anchors: list[int]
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
    seeds: Seeds, box: Array | None, spacing: tuple[float, ...], *, guided: bool, drawn: bool
) -> Plan | None:
    """None where the volume's graph is better: most slices are marked, or none can start.

    `seeds` are those that are painted. A prior knows only planes, so what is `guided` by one is
    followed wherever that can be done, and boxes that were `drawn` for it each stay on their slice.
    """
    used = seeds.marks > 0 if box is None else box
    counts = [np.count_nonzero(used, axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    axis = max(range(3), key=lambda a: (counts[a].max(), spacing[a], -a))
    each_its_own = guided and drawn and not counts[axis].all()
    solid = box is not None and not each_its_own and _is_solid(box, axis)
    if solid:
        axis = int(np.argmax(spacing))
    steps, sides = np.delete(spacing, axis), np.delete(used.shape, axis)
    if sides.min() < _NARROWEST or (steps.max() > _OBLONG * steps.min() and not guided):
        return None
    amounts, planes = counts[axis], np.moveaxis(seeds.marks, axis, 0)
    marked = np.flatnonzero(planes.any(axis=(1, 2))).tolist()
    ids = {z: set(seeds.ids[np.unique(planes[z][planes[z] > 0]) - 1].tolist()) for z in marked}
    if box is None:
        able = [z for z in marked if ids[z] > {seeds.ids.min()}]
        full = amounts >= _FULL * amounts[able].max(initial=0)
        anchors, dense = [z for z in able if full[z]], 2 * full.sum() > len(full)
    else:
        anchors, dense = np.flatnonzero(amounts).tolist(), _has_neighbors(amounts)
        anchors = [anchors[len(anchors) // 2]] if solid else anchors
    if dense and not guided:
        return None
    if guided and BACKGROUND in seeds.ids:
        anchors += [z for z in marked if z not in anchors and ids[z] - {BACKGROUND}]
    if not anchors:
        return None
    others = sorted(set(marked) - set(anchors), key=lambda z: (min(abs(z - a) for a in anchors), z))
    return Plan(axis, sorted(anchors, key=lambda z: (-amounts[z], z)), others, solid)


def _has_neighbors(amounts: Array) -> bool:
    return 1 in np.diff(np.flatnonzero(amounts))


def _is_solid(box: Array, axis: int) -> bool:
    """Whether it is one box through slices, and not a box drawn on each of them."""
    planes = np.moveaxis(box, axis, 0)
    used = np.flatnonzero(planes.any(axis=(1, 2)))
    return len(used) > 2 and any(np.array_equal(planes[z], planes[z + 1]) for z in used[:-1])
