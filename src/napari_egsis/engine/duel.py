"""Smooth a labelling: each node keeps its best class or takes its second, by one minimum cut.

Two candidates per node make the cost independent of the number of classes.
"""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel
from napari_egsis.engine.mincut import min_cut


def top_two(scores: Array) -> tuple[Array, Array, Array]:
    """The best and second class of each column, and the margin between them."""
    best, second = np.empty((2, scores.shape[1]), np.uint16)
    margin = np.empty(scores.shape[1], np.float32)
    _rank(np.ascontiguousarray(scores, np.float32), best, second, margin)
    return best, second, margin


def duel(best: Array, second: Array, margin: Array, edges: Array, weights: Array) -> Array:
    """Pay `margin` to take the second class, and an edge's weight where its ends differ.

    An edge whose second end is `-1 - c` leads to something that is fixed at class `c`.
    """
    gain = np.where(best > second, margin, -margin).astype(np.float32)
    edges, weights = edges.astype(np.int32), weights.astype(np.float32)
    kept = _fold(best, second, gain, edges, weights)
    higher = min_cut(gain, edges[:, :kept], weights[:kept])
    return np.where(higher == (best > second), best, second)


@kernel
def _rank(scores: Array, best: Array, second: Array, margin: Array) -> None:
    for i in range(scores.shape[1]):
        a, b = (0, 1) if scores[0, i] >= scores[1, i] else (1, 0)
        for c in range(2, len(scores)):
            if scores[c, i] > scores[a, i]:
                a, b = c, a
            elif scores[c, i] > scores[b, i]:
                b = c
        best[i], second[i], margin[i] = a, b, scores[a, i] - scores[b, i]


@kernel
def _fold(best: Array, second: Array, gain: Array, edges: Array, weights: Array) -> int:
    """Keep the edges between nodes with the same two candidates; turn the rest into gains."""
    kept = 0
    for e in range(len(weights)):
        i, j, weight = edges[0, e], edges[1, e], weights[e]
        low, high = min(best[i], second[i]), max(best[i], second[i])
        if j >= 0:
            other_low, other_high = min(best[j], second[j]), max(best[j], second[j])
            if low == other_low and high == other_high:
                edges[0, kept], edges[1, kept], weights[kept] = i, j, weight
                kept += 1
                continue
            gain[j] += weight * (int(best[i] == other_high) - int(best[i] == other_low))
        other = best[j] if j >= 0 else -1 - j
        gain[i] += weight * (int(other == high) - int(other == low))
    return kept
