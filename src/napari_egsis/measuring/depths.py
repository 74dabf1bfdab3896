"""Distances to the edge of an object, where other objects count as outside."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.measuring.runs import Runs


def depth_map(runs: Runs, steps: Array) -> tuple[Array, Array, Array]:
    """Return two flat maps, and the deepest pixel of each run.

    The first map has each pixel's object, counted from 1. The second has its distance to the
    nearest pixel outside that object. SciPy's transform cannot keep touching objects apart in one
    call, and its time follows the window's size.
    """
    numbers, depth = np.zeros(runs.labels.size, np.int32), np.zeros(runs.labels.size, np.float32)
    deepest, scratch = runs.starts.copy(), np.empty((3, max(runs.labels.shape)))
    given = runs.starts, runs.stops, runs.owners, runs.strides
    _transform(*given, steps, scratch, numbers, depth, deepest)
    return numbers, depth, deepest


def edge_distances(runs: Runs, numbers: Array, starts: Array, moves: Array) -> Array:
    """How many times each move fits between the pixel at its start and the edge of the object."""
    out, parts = np.empty(len(starts)), 4 * np.abs(moves).max(axis=1)  # Quarters of a pixel.
    _cast(numbers, runs.strides, starts, np.ascontiguousarray(moves / parts[:, None]), out)
    return out / parts


@kernel
def _transform(
    starts: Array,
    stops: Array,
    owners: Array,
    strides: Array,
    steps: Array,
    scratch: Array,
    numbers: Array,
    depth: Array,
    deepest: Array,
) -> None:
    """Felzenszwalb and Huttenlocher's lower envelope of parabolas, along each line of an object."""
    for run in range(len(starts)):
        for pixel in range(starts[run], stops[run]):
            numbers[pixel] = owners[run] + 1
            depth[pixel] = (min(pixel + 1 - starts[run], stops[run] - pixel) * steps[-1]) ** 2
    for axis in range(len(steps) - 1):
        stride, square = strides[axis], steps[axis] ** 2
        for run in range(len(starts)):
            for pixel in range(starts[run], stops[run]):
                own, top, end, inside = numbers[pixel], 0, 0, True
                if numbers[pixel - stride] == own:
                    continue
                scratch[0, 0], scratch[1, 0], scratch[2, 0] = -1, square, -1e300
                while inside:  # Each parabola has its place, its height at 0 and where it starts.
                    inside = numbers[pixel + end * stride] == own
                    height = depth[pixel + end * stride] * inside + square * end * end
                    while True:
                        cut = (height - scratch[1, top]) / (2 * square * (end - scratch[0, top]))
                        if cut > scratch[2, top]:
                            break
                        top -= 1
                    top += 1
                    scratch[0, top], scratch[1, top], scratch[2, top] = end, height, cut
                    end += inside
                for at in range(end - 1, -1, -1):
                    while scratch[2, top] > at:
                        top -= 1
                    shift = square * at * (at - 2 * scratch[0, top])
                    depth[pixel + at * stride] = scratch[1, top] + shift
    for run in range(len(starts)):
        for pixel in range(starts[run], stops[run]):
            depth[pixel] = np.sqrt(depth[pixel])
            if depth[pixel] > depth[deepest[run]]:
                deepest[run] = pixel


@kernel
def _cast(numbers: Array, strides: Array, starts: Array, moves: Array, out: Array) -> None:
    for ray in range(len(starts)):
        count, pixel = -1, starts[ray]
        while numbers[pixel] == numbers[starts[ray]]:
            count, pixel = count + 1, starts[ray]
            for axis in range(len(strides)):
                pixel += int(np.floor((count + 0.5) * moves[ray, axis] + 0.5)) * strides[axis]
        out[ray] = count
