"""Thin objects to their centre lines, also where they touch, and with pixels of any shape.

Pixels leave in the order of their depth, if that keeps the topology (Bertrand and Malandain, 1994).
The end of a line stays once its branch reaches well beyond the object's local radius, so bumps and
corners get no branches.
"""

from itertools import product

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel

_BRANCH = 1.5
"""A branch reaches this many radii, plus two pixels. A square corner reaches 1.41 radii."""
CUBE = np.array(list(product((-1, 0, 1), repeat=3)))
"""A neighbourhood is a set of bits in this order. The middle bit says that the pixel is left."""


def bits(chosen: Array) -> int:
    return sum(1 << int(bit) for bit in np.flatnonzero(chosen))


_SELF, _QUEUED, _CHANGED, _MARKED = 1 << 13, 1 << 27, 1 << 28, 1 << 29
_ALL, _FACES, _SIDES = (bits(np.isin(np.abs(CUBE).sum(1), n)) for n in ((1, 2, 3), 1, (1, 2)))
_LOW_Y, _LOW_X, _HIGH_Y, _HIGH_X = (bits(CUBE[:, a] != s) for s in (1, -1) for a in (1, 2))


def branch_reach(depth: Array, steps: Array) -> Array:
    """How far a branch must reach from a pixel of this depth. All is in the finest pixels."""
    return _BRANCH * depth + 1 + steps.max()


def thin(
    numbers: Array, pixels: Array, depth: Array, strides: Array, steps: Array
) -> tuple[Array, Array, Array]:
    """Return the skeleton's ascending pixels, their neighbourhoods and the reach of their branches.

    `numbers` tells the objects apart. It and `depth` are flat, and `pixels` are indices into them.
    """
    moves = CUBE[:, -len(steps) :]
    used = np.flatnonzero(moves.any(axis=1) & ((len(steps) == 3) | (CUBE[:, 0] == 0)))
    neighbours = used, moves[used] @ strides, np.linalg.norm(moves[used] * steps, axis=1)
    faces = [side * 3**axis for axis in range(len(steps)) for side in (1, -1)]
    passes = np.array([*((1 << 13 + face, 1 << 13 - face) for face in faces), (0, 0)])
    order = pixels[np.argsort((2 * depth[pixels]).astype(np.uint16), kind="stable")]
    around, reach = np.zeros(len(depth), np.int32), np.zeros_like(depth)
    lists = np.empty((3, len(pixels)), np.int32)
    _thin(numbers, order, depth, *neighbours, passes, 1.0 + steps.max(), around, reach, lists)
    left = np.sort(pixels[around[pixels] & _SELF > 0])
    return left, around[left] & _ALL, reach[left]


@helper
def _is_simple(others: Index) -> bool:
    """Whether the neighbours are one piece, and the gaps that share a face with the pixel too."""
    found, last = others & -others, 0
    while found != last:
        last = found
        found |= (found & _LOW_X) << 1 | (found & _HIGH_X) >> 1
        found |= (found & _LOW_Y) << 3 | (found & _HIGH_Y) >> 3
        found = (found | found << 9 | found >> 9) & others
    open_faces = ~others & _FACES
    if found != others or not others or not open_faces:
        return False
    found, last = open_faces & -open_faces, 0
    while found != last:
        last = found
        found |= (last & _LOW_X) << 1 | (last & _HIGH_X) >> 1 | last << 9 | last >> 9
        found = (found | (last & _LOW_Y) << 3 | (last & _HIGH_Y) >> 3) & ~others & _SIDES
    return found & open_faces == open_faces


@kernel
def _thin(
    numbers: Array,
    order: Array,
    depth: Array,
    used: Array,
    moves: Array,
    lengths: Array,
    passes: Array,
    slack: float,
    around: Array,
    reach: Array,
    lists: Array,
) -> None:
    """Peel each level of depth from one side after the other, until nothing changes.

    A pass takes the pixels that lack its first neighbour and have its second. The last one takes
    any, but no two neighbours. So no pass eats its way along a line that is two pixels thick.
    A pixel hands its reach on to the neighbour that lies steepest above it and outlasts the pass.
    """
    for pixel in order:
        mask = _SELF
        for k in range(len(used)):
            mask |= (numbers[pixel + moves[k]] == numbers[pixel]) << used[k]
        around[pixel], reach[pixel] = mask, depth[pixel]
    taken, queued, level = 0, 0, 0
    while queued or taken < len(order):
        if not queued:
            level = int(2 * depth[order[taken]])
            while taken < len(order) and int(2 * depth[order[taken]]) == level:
                lists[0, queued] = order[taken]
                around[order[taken]] |= _QUEUED
                taken, queued = taken + 1, queued + 1
        for turn in range(len(passes)):
            marked, lacks, has = 0, passes[turn, 0], passes[turn, 1] | _SELF
            for at in range(queued):
                own = np.int64(around[lists[0, at]])
                if own & (lacks | has) == has and _is_simple(own & _ALL):
                    lists[1, marked], lists[2, marked] = lists[0, at], own & _ALL
                    around[lists[0, at]] |= _MARKED if lacks else 0
                    marked += 1
            for at in range(marked):
                pixel = lists[1, at]
                around[pixel] &= ~_MARKED
                others = np.int64(around[pixel]) & _ALL
                if others != lists[2, at] and not (lacks and _is_simple(others)):
                    continue
                if not others & others - 1 and reach[pixel] > _BRANCH * depth[pixel] + slack:
                    continue
                around[pixel], steepest, heir = 0, -1e9, 0
                for k in range(len(used)):
                    if others >> used[k] & 1:
                        other = pixel + moves[k]
                        mask = around[other] & ~(1 << 26 - used[k]) | _CHANGED
                        if not mask & _QUEUED and int(2 * depth[other]) <= level:
                            lists[0, queued] = other
                            queued, mask = queued + 1, mask | _QUEUED
                        around[other] = mask
                        slope = (depth[other] - depth[pixel] + 1e-3) / lengths[k]
                        if slope > steepest and not mask & _MARKED:
                            steepest, heir = slope, k
                other = pixel + moves[heir]
                reach[other] = max(reach[other], reach[pixel] + lengths[heir])
        kept = 0
        for at in range(queued):
            pixel = lists[0, at]
            changed = around[pixel] & _CHANGED > 0
            around[pixel] &= ~_CHANGED if changed else ~_QUEUED
            lists[0, kept] = pixel
            kept += changed
        queued = kept
