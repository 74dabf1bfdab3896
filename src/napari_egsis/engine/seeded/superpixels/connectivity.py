"""Make superpixels connected: each piece of a cluster stands alone, or joins a neighbor."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.image.neighborhood import all_moves
from napari_egsis.engine.seeded.superpixels.regions import look_up

_FACES = np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0], [0, 0, -1], [0, 0, 1]])
_MIN_PIXELS = 3
"""A piece of fewer pixels always joins a neighbor."""
_LAST_RESORT = 1e5


def merge_fragments(labels: Array, colors: Array, smallest: int, *, keep_detail: bool) -> Array:
    """Number the connected pieces from 0. One under `smallest` pixels joins its closest neighbor.

    With `keep_detail`, pixels also connect at their corners, a small piece may join another small
    one, and a piece that differs strongly from all its neighbors stays.
    """
    moves = all_moves(labels.shape) if keep_detail else _FACES
    earlier = {(z, y) for z, y, _ in moves.tolist() if (z, y) < (0, 0)}
    rows = np.array(sorted(earlier), np.int64).reshape(-1, 2)
    pieces, (parent, owner) = np.empty_like(labels), np.empty((2, labels.size), np.int32)
    count = _join_runs(labels, rows, int(keep_detail), pieces, parent, owner)
    sizes = np.zeros(count, np.int32)
    count = _number(pieces.reshape(-1), parent[:count], sizes)

    steps, targets = np.full(count, 1e30, np.float32), np.arange(count, dtype=np.int32)
    penalty = 0.0 if keep_detail else _LAST_RESORT
    _weakest_edges(pieces, colors, moves, sizes, smallest, penalty, steps, targets)
    if keep_detail:
        distinct = np.flatnonzero((steps > COLOR_STD**2) & (sizes[:count] >= _MIN_PIXELS))
        targets[distinct] = distinct
    merged = components(np.array([np.arange(count), targets]), count)
    look_up(merged, pieces.reshape(-1), pieces.reshape(-1))
    return pieces


def components(edges: Array, count: int) -> Array:
    """The connected component of each of `count` nodes, numbered by their first nodes."""
    matrix = coo_array((np.ones(edges.shape[1]), tuple(edges.astype(np.int32))), (count, count))
    return connected_components(matrix, directed=False)[1]


@helper
def _join(parent: Array, first: Index, second: Index) -> None:
    """Join two sets of a union-find forest, in which a set's root is its lowest member."""
    while first != second:
        if first < second:
            first, second = second, first
        above = np.int64(parent[first])
        if above > second:
            parent[first] = second
        first = second if above == first else above


@kernel
def _join_runs(
    labels: Array, rows: Array, reach: int, runs: Array, parent: Array, owner: Array
) -> int:
    """Number the runs along x, and join each to those of its label within `reach` in `rows`."""
    depth, height, width = labels.shape
    count = 0
    for line in range(depth * height):
        z, y, start = line // height, line % height, 0
        for x in range(width):
            label = labels[z, y, x]
            runs[z, y, x] = count
            if x + 1 < width and labels[z, y, x + 1] == label:
                continue
            parent[count], owner[count] = count, label
            left = start - reach if start > 0 else 0
            right = x + reach if x + 1 < width else x
            for k in range(len(rows)):
                nz, ny = z + rows[k, 0], y + rows[k, 1]
                if (nz >= 0) & (ny >= 0) & (ny < height):
                    for other in range(runs[nz, ny, left], runs[nz, ny, right] + 1):
                        if owner[other] == label:
                            _join(parent, np.int64(count), other)
            count, start = count + 1, x + 1
    return count


@kernel
def _number(members: Array, parent: Array, sizes: Array) -> int:
    """Replace each member by the number of its set, and add up the sets' sizes."""
    count = 0
    for i in range(len(parent)):
        is_root = parent[i] == i
        parent[i] = count if is_root else parent[parent[i]]
        count += is_root
    for i in range(len(members)):
        members[i] = parent[np.uint32(members[i])]
        sizes[np.uint32(members[i])] += 1
    return count


@kernel
def _weakest_edges(
    pieces: Array,
    colors: Array,
    moves: Array,
    sizes: Array,
    smallest: int,
    penalty: float,
    steps: Array,
    targets: Array,
) -> None:
    """Find each small piece's most similar neighbor. Other small pieces cost `penalty` more."""
    channels, depth, height, width = colors.shape
    for line in range(depth * height):
        z, y = line // height, line % height
        for x in range(width):
            piece = np.uint32(pieces[z, y, x])
            if sizes[piece] >= smallest:
                continue
            for k in range(len(moves)):
                nz, ny = np.uint32(z + moves[k, 0]), np.uint32(y + moves[k, 1])
                nx = np.uint32(x + moves[k, 2])
                if (nz >= depth) | (ny >= height) | (nx >= width):
                    continue
                other = np.uint32(pieces[nz, ny, nx])
                if other != piece:
                    step = penalty * (sizes[other] < smallest)
                    for c in range(channels):
                        change = colors[c, z, y, x] - colors[c, nz, ny, nx]
                        step += change * change
                    if step < steps[piece]:
                        steps[piece], targets[piece] = step, other
