"""The convex hulls of the objects in a plane.

As in scikit-image, a hull holds the midpoints of the pixels' edges, and its size is the number of
pixel centres in it. Coordinates are doubled, so that all of that is exact in integers.
"""

import math

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.measuring.runs import Runs


def polygon_measures(runs: Runs, spacing: tuple[float, ...]) -> Array:
    """Each hull's number of pixels, and its largest and smallest Feret diameter, as three rows."""
    ys, lefts = np.divmod(runs.starts, runs.labels.shape[2])
    sides = np.array([lefts, 1 - lefts - runs.lengths])
    out, corners = np.empty((3, runs.count)), np.empty((6 * runs.labels.shape[1], 2), np.int64)
    _measure(ys, sides, runs.firsts, spacing[0] / 2, spacing[1] / 2, corners, out)
    return out


@helper
def _push(corners: Array, base: Index, top: Index, y: Index, x: Index) -> Index:
    """Add a point to the chain of the lowest x that starts at `base`. Return the chain's end."""
    if top > base and corners[top - 1, 0] == y:
        top -= 1
        x = min(x, corners[top, 1])
    while top > base + 1:
        y0, x0 = corners[top - 2, 0], corners[top - 2, 1]
        if (corners[top - 1, 1] - x0) * (y - y0) < (x - x0) * (corners[top - 1, 0] - y0):
            break
        top -= 1
    corners[top, 0], corners[top, 1] = y, x
    return top + 1


@kernel
def _measure(
    ys: Array, sides: Array, firsts: Array, dy: float, dx: float, corners: Array, out: Array
) -> None:
    """`sides` has each run's first x and its negated last x, so both sides are found alike."""
    for number in range(out.shape[1]):
        first, last = firsts[number], firsts[number + 1] - 1
        top, pixels = np.int64(0), ys[last] - ys[first] + 1
        for side in range(2):
            base, sign = top, 1 - 2 * side  # The right side is the left one after a half turn.
            for k in range(last - first + 1):
                run = last - k if side else first + k
                if k == 0 or ys[run] != ys[run - sign]:
                    y, x = 2 * sign * ys[run], 2 * sides[side, run]
                    for step in range(-1, 2):
                        top = _push(corners, base, top, y + step, x - (step == 0))
            for k in range(base, top - 1):
                y, x = corners[k, 0], corners[k, 1]
                rise, shift = corners[k + 1, 0] - y, corners[k + 1, 1] - x
                for down in range(y & 1, rise, 2):
                    pixels += -(x * rise + shift * down) // (2 * rise)
            for k in range(base, top):
                corners[k, 0] *= sign
                corners[k, 1] *= sign
        longest, narrowest = 0.0, 1e300
        for k in range(top):
            after = k + 1 if k + 1 < top else 0
            y, x = corners[k, 0], corners[k, 1]
            rise, shift, widest = corners[after, 0] - y, corners[after, 1] - x, 0
            for other in range(top):
                down, right = corners[other, 0] - y, corners[other, 1] - x
                longest = max(longest, (down * dy) ** 2 + (right * dx) ** 2)
                widest = max(widest, abs(down * shift - right * rise))
            if widest:
                edge = math.sqrt((rise * dy) ** 2 + (shift * dx) ** 2)
                narrowest = min(narrowest, widest * dy * dx / edge)
        out[0, number], out[1, number], out[2, number] = pixels, math.sqrt(longest), narrowest
