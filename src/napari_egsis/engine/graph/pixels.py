"""A minimum cut among chosen pixels, whose edges cost less where the color changes."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.graph.adjacency import Adjacency
from napari_egsis.engine.graph.potts import Unary, smooth


def cut_pixels(
    colors: Array,
    labels: Array,
    pixels: Array,
    unary: Unary,
    moves: Array,
    costs: Array,
    halving: float,
) -> Array:
    """Choose a class for each of the flat `pixels`. The pixels around them keep their `labels`.

    An outline across each of the `moves` has its cost, which a squared color step of `halving`
    halves.
    """
    edges = np.empty((2, len(moves) // 2 * len(pixels)), np.int32)
    weights = np.empty(edges.shape[1], np.float32)
    nodes = np.zeros(labels.size, np.int32)
    nodes[pixels] = np.arange(1, len(pixels) + 1)
    costs, half = costs.astype(np.float32), np.float32(halving)
    count = _link(colors, labels, pixels, nodes, moves, costs, half, *unary, edges, weights)
    return smooth(unary, Adjacency.of(edges[:, :count], len(pixels)), weights[:count])


@kernel
def _link(
    colors: Array,
    labels: Array,
    pixels: Array,
    nodes: Array,
    moves: Array,
    costs: Array,
    halving: np.float32,
    low: Array,
    high: Array,
    lead: Array,
    edges: Array,
    weights: Array,
) -> int:
    """List the edges between `pixels`, and add the pull of the other neighbors to `lead`."""
    channels, depth, height, width = colors.shape
    count = 0
    for i in range(len(pixels)):
        row = np.uint32(pixels[i]) // np.uint32(width)
        z = np.uint32(row) // np.uint32(height)
        y, x = np.uint32(row - z * height), np.uint32(pixels[i] - row * width)
        for m in range(len(moves)):
            nz, ny = np.uint32(z + moves[m, 0]), np.uint32(y + moves[m, 1])
            nx = np.uint32(x + moves[m, 2])
            if (nz >= depth) | (ny >= height) | (nx >= width):
                continue
            other = np.uint32((nz * height + ny) * width + nx)
            j = nodes[other] - 1
            if j > i:
                continue
            step = halving
            for c in range(channels):
                change = colors[c, z, y, x] - colors[c, nz, ny, nx]
                step += change * change
            weight = costs[m] * halving / step
            if j >= 0:
                edges[0, count], edges[1, count], weights[count] = j, i, weight
                count += 1
            else:
                lead[i] += weight * (np.int8(labels[other] == high[i]) - (labels[other] == low[i]))
    return count
