"""Make superpixels connected: each piece stands alone, and small ones join a neighbor."""

from typing import Any

import numpy as np

from napari_egsis.engine.compiled import Array, kernel


def merge_fragments(labels: Array, colors: Array, smallest: int) -> Array:
    """Renumber from 0. A piece under `smallest` pixels joins across its weakest edge."""
    pieces = np.empty_like(labels)
    parent = np.empty(labels.size, np.int32)
    count = _find_pieces(labels, pieces, parent)
    _merge(pieces, parent[:count], colors, smallest)
    return pieces


@kernel
def _root(parent: Array, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def _join(parent: Array, first: Any, second: Any) -> None:
    a, b = _root(parent, first), _root(parent, second)
    parent[max(a, b)] = min(a, b)


@kernel
def _find_pieces(labels: Array, runs: Array, parent: Array) -> int:
    """Number the runs along x, and join those of one label that touch."""
    depth, height, width = labels.shape
    count = 0
    for z in range(depth):
        for y in range(height):
            row, out, last = labels[z, y], runs[z, y], -1
            for x in range(width):
                parent[count] = count
                count += row[x] != last
                last = row[x]
                out[x] = count - 1
            for nz, ny in ((z, y - 1), (z - 1, y)):
                if nz >= 0 and ny >= 0:
                    other, joined = labels[nz, ny], -1
                    for x in range(width):
                        if (row[x] == other[x]) & (row[x] != joined):
                            _join(parent, np.int64(out[x]), np.int64(runs[nz, ny, x]))
                        joined = row[x] if row[x] == other[x] else -1
    return count


@kernel
def _merge(runs: Array, parent: Array, colors: Array, smallest: int) -> None:
    channels, depth, height, width = colors.shape
    flat, count = runs.reshape(-1), len(parent)
    sizes = np.zeros(count, np.int32)
    for i in range(count):
        parent[i] = parent[parent[i]]
    for i in range(len(flat)):
        flat[i] = parent[np.uint32(flat[i])]
        sizes[np.uint32(flat[i])] += 1
    cost, target = np.full(count, 1e30, np.float32), np.full(count, -1, np.int32)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                piece = np.uint32(runs[z, y, x])
                if sizes[piece] >= smallest:
                    continue
                for k in range(6):
                    sign, axis = k % 2 * 2 - 1, k // 2
                    nz, ny, nx = (
                        z + sign * (axis == 0),
                        y + sign * (axis == 1),
                        x + sign * (axis == 2),
                    )
                    if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                        other = runs[nz, ny, nx]
                        if other != piece:
                            step = 1e5 if sizes[other] < smallest else 0.0
                            for c in range(channels):
                                step += (colors[c, z, y, x] - colors[c, nz, ny, nx]) ** 2
                            if step < cost[piece]:
                                cost[piece], target[piece] = step, other
    for i in range(count):
        if target[i] >= 0:
            _join(parent, np.int64(i), np.int64(target[i]))
    number, used = target, 0
    for i in range(count):
        if parent[i] == i:
            number[i] = used
            used += 1
        else:
            number[i] = number[parent[i]]
    for i in range(len(flat)):
        flat[i] = number[np.uint32(flat[i])]
