"""A watershed that joins two basins unless a deep enough saddle parts their peaks.

This is persistence-based clustering (Chazal et al., 2013), in one pass from the top down.
"""

import numpy as np

from napari_egsis.engine.compiled import Array, Index, helper, kernel

_LEVELS = 2**16 - 1


def basins(height: Array, mask: Array, saddle: float) -> tuple[Array, Array]:
    """Labels from 1 in the (z, y, x) `mask`, and each label's peak. Heights run from 0 to 1."""
    frame = [(int(length > 1),) * 2 for length in mask.shape]
    framed, heights = np.pad(mask, frame), height[mask].astype(np.float32)
    order = np.argsort(((1 - heights) * _LEVELS).astype(np.uint16), kind="stable")
    pixels, heights = np.flatnonzero(framed)[order], heights[order]
    strides = np.array([framed[0].size, framed.shape[2], 1])[np.array(mask.shape) > 1]
    labels, parents = np.zeros(framed.shape, np.int32), np.arange(len(pixels), dtype=np.int32)
    _flood(
        pixels, heights, float(saddle), labels.reshape(-1), np.append(strides, -strides), parents
    )
    peaks = parents == np.arange(len(parents))
    labels.put(pixels, np.cumsum(peaks, dtype=np.int32)[parents])
    inner = tuple(slice(edge, edge + n) for (edge, _), n in zip(frame, mask.shape, strict=True))
    return labels[inner].copy(), np.append(np.float32(0), heights[peaks])


@helper
def _root(parents: Array, node: Index) -> Index:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = np.int64(parents[node])
    return node


@kernel
def _flood(
    pixels: Array, heights: Array, saddle: float, ranks: Array, moves: Array, parents: Array
) -> None:
    """Pixels come highest first, so a basin's root is its peak. `ranks` is scratch space."""
    for rank in range(len(pixels)):
        pixel, highest = pixels[rank], np.int64(rank)
        for move in range(len(moves)):
            other = np.int64(ranks[pixel + moves[move]]) - 1
            highest = other if 0 <= other < highest else highest
        own = _root(parents, highest)
        for move in range(len(moves)):
            other = np.int64(ranks[pixel + moves[move]]) - 1
            if other >= 0 and parents[other] != own:
                other = _root(parents, other)
                first, second = (own, other) if own < other else (other, own)
                if heights[rank] >= saddle * heights[second]:
                    parents[second] = own = first
        parents[rank], ranks[pixel] = own, rank + 1
    for rank in range(len(pixels)):
        parents[rank] = parents[parents[rank]]
