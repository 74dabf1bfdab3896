"""A watershed that joins two basins unless a deep enough saddle lies between their peaks.

This is persistence-based clustering (Chazal et al., 2013), in one pass from the top down.
"""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.engine.seeded.superpixels.connectivity import components

_LEVELS = 2**16 - 1
_SLENDER, _BRANCH = 3, 0.7
"""A basin this many times as long as wide is a branch, and joins at this share of the saddle."""


def basins(
    height: Array, mask: Array, saddle: float, spacing: Array | None = None
) -> tuple[Array, Array]:
    """Label the basins of `height`, from 0 to 1, in the (z, y, x) `mask`, and give their peaks.

    Given a `spacing`, a slender basin is taken for a branch, which joins over a lower saddle.
    """
    frame = [(int(length > 1),) * 2 for length in mask.shape]
    framed, heights = np.pad(mask, frame), height[mask].astype(np.float32)
    order = np.argsort(((1 - heights) * _LEVELS).astype(np.uint16), kind="stable")
    pixels, heights = np.flatnonzero(framed)[order], heights[order]
    strides = np.array([framed[0].size, framed.shape[2], 1])[np.array(mask.shape) > 1]
    labels, parents = np.zeros(framed.shape, np.int32), np.arange(len(pixels), dtype=np.int32)
    passes, moves = np.zeros((len(pixels), 2), np.int32), np.append(strides, -strides)
    _flood(pixels, heights, float(saddle), labels.reshape(-1), moves, parents, passes)
    roots = parents == np.arange(len(parents))
    numbers, peaks = (np.cumsum(roots, dtype=np.int32) - 1)[parents], heights[roots]
    if spacing is not None:
        at, others = passes[roots].T
        lower = np.flatnonzero((at > 0) & (heights[at] >= _BRANCH * saddle * peaks))
        pairs, involved = np.array([lower, numbers[others[lower]]]), np.zeros(len(peaks), bool)
        involved[pairs] = True
        own = involved[numbers]
        places = np.column_stack(np.unravel_index(pixels[own], framed.shape)) * spacing
        slender = _slender(places, numbers[own], len(peaks))
        joined = components(pairs[:, slender[pairs].any(axis=0)], len(peaks))
        numbers, peaks = joined[numbers], peaks[np.unique(joined, return_index=True)[1]]
    labels.put(pixels, numbers + 1)
    inner = tuple(slice(edge, edge + n) for (edge, _), n in zip(frame, mask.shape, strict=True))
    return labels[inner].copy(), np.append(np.float32(0), peaks)


def _slender(places: Array, owners: Array, count: int) -> Array:
    """Whether each owner of (pixel, 3) `places` is slender, by its two largest second moments."""
    sizes, moments = np.bincount(owners, minlength=count).clip(1), np.zeros((count, 3, 3))
    offsets = [one - (np.bincount(owners, one, count) / sizes)[owners] for one in places.T]
    for row, column in zip(*np.tril_indices(3), strict=True):
        moments[:, row, column] = np.bincount(owners, offsets[row] * offsets[column], count)
    _, second, first = np.linalg.eigvalsh(moments).T
    return first > _SLENDER**2 * second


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
    moves: Array,
    parents: Array,
    passes: Array,
) -> None:
    """Flood `pixels`, which come highest first, so that a basin's root is its peak.

    `ranks` is scratch space. A root that meets a higher basin and stays apart gets the meeting
    pixel and the other root in `passes`.
    """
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
                elif first != second and not passes[second, 0]:
                    passes[second, 0], passes[second, 1] = rank, first
        parents[rank], ranks[pixel] = own, rank + 1
    for rank in range(len(pixels)):
        parents[rank] = parents[parents[rank]]
