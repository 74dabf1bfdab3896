"""A watershed that joins two basins unless a deep enough saddle parts their peaks.

This is persistence-based clustering (Chazal et al., 2013), in one pass from the top down.
"""

import numpy as np

from napari_egsis.engine.compiled import Array, Index, helper, kernel

_LEVELS = 2**16 - 1


def basins(height: Array, mask: Array, saddle: float) -> tuple[Array, Array]:
    """Labels from 1 in the (z, y, x) `mask`, and each label's peak. Heights run from 0 to 1."""
    pixels = np.flatnonzero(mask)
    heights = height.take(pixels).astype(np.float32)
    order = np.argsort(((1 - heights) * _LEVELS).astype(np.uint16), kind="stable")
    pixels, heights = pixels[order], heights[order]
    labels, parents = np.zeros(mask.shape, np.int32), np.arange(len(pixels), dtype=np.int32)
    _, rows, columns = mask.shape
    _flood(pixels, heights, float(saddle), labels.reshape(-1), rows, columns, parents)
    peaks = parents == np.arange(len(parents))
    labels.put(pixels, np.cumsum(peaks, dtype=np.int32)[parents])
    return labels, np.append(np.float32(0), heights[peaks])


@helper
def _root(parents: Array, node: Index) -> Index:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = np.int64(parents[node])
    return node


@kernel
def _flood(
    pixels: Array,
    heights: Array,
    saddle: float,
    ranks: Array,
    rows: int,
    columns: int,
    parents: Array,
) -> None:
    """Pixels come highest first, so a basin's root is its peak. `ranks` is scratch space."""
    for rank in range(len(pixels)):
        pixel, highest = pixels[rank], np.int64(rank)
        for joining in range(2):
            for move in range(6):
                stride = 1 if move < 2 else columns if move < 4 else rows * columns
                length = columns if move < 2 else rows if move < 4 else len(ranks) // stride
                step = 2 * (move % 2) - 1
                if not 0 <= pixel // stride % length + step < length:
                    continue
                other = np.int64(ranks[pixel + step * stride]) - 1
                if other >= 0 and not joining:
                    highest = other if other < highest else highest
                elif other >= 0:
                    first, second = _root(parents, highest), _root(parents, other)
                    if first > second:
                        first, second = second, first
                    if heights[rank] >= saddle * heights[second]:
                        parents[second] = first
        parents[rank], ranks[pixel] = highest, rank + 1
    for rank in range(len(pixels)):
        parents[rank] = parents[parents[rank]]
