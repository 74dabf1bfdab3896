"""The edges between pixels that a minimum cut of the outline may sever."""

import itertools

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.picture import Picture


def stencil(shape: tuple[int, ...], spacing: Array) -> tuple[Array, Array]:
    """The (z, y, x) moves from a pixel to its neighbors, in image order, and their lengths."""
    moves = np.array([m for m in itertools.product((-1, 0, 1), repeat=3) if any(m)])
    moves = moves[(np.abs(moves) < shape).all(axis=1)]
    lengths = np.linalg.norm(moves * spacing, axis=1)
    # Diagonals keep outlines from following the axes; in a volume, the faces have to do.
    straight, short = np.abs(moves).sum(axis=1) == 1, lengths < 1.5
    keep = straight | (short & (short.sum() <= 8))
    return moves[keep], lengths[keep]


def pixel_edges(
    picture: Picture, labels: Array, pixels: Array, width: float, floor: float
) -> tuple[Array, Array]:
    """Edges as `duel` takes them, with weights that a color step of `width` halves."""
    moves, lengths = stencil(labels.shape, picture.spacing)
    areas = (lengths**-2).astype(np.float32)
    edges = np.empty((2, len(moves) * len(pixels)), np.int32)
    weights = np.empty(edges.shape[1], np.float32)
    nodes = np.zeros(labels.size, np.int32)
    nodes[pixels] = np.arange(1, len(pixels) + 1)
    costs = (moves, areas, np.array([width**2, floor], np.float32))
    count = _link(picture.colors, labels.reshape(-1), pixels, nodes, costs, edges, weights)
    return edges[:, :count], weights[:count]


@kernel
def _link(
    colors: Array,
    labels: Array,
    pixels: Array,
    nodes: Array,
    costs: tuple[Array, ...],
    edges: Array,
    weights: Array,
) -> int:
    channels, depth, height, width = colors.shape
    moves, areas, shape = costs
    scale, floor = shape[0], shape[1]
    flat, count = colors.reshape(channels, -1), 0
    for i in range(len(pixels)):
        pixel = np.uint32(pixels[i])
        row = np.int64(pixel // np.uint32(width))
        z = np.int64(np.uint32(row) // np.uint32(height))
        y, x = row - z * height, pixel - row * width
        for k in range(len(moves)):
            nz, ny, nx = z + moves[k, 0], y + moves[k, 1], x + moves[k, 2]
            if not (0 <= nz < depth and 0 <= ny < height and 0 <= nx < width):
                continue
            other = np.uint32((nz * height + ny) * width + nx)
            j = nodes[other] - 1
            if j > i:
                continue
            step = np.float32(0)
            for c in range(channels):
                step += (flat[c, pixel] - flat[c, other]) ** 2
            edges[0, count], edges[1, count] = i, j if j >= 0 else -1 - np.int64(labels[other])
            weights[count] = areas[k] * (scale / (scale + step) + floor)
            count += 1
    return count
