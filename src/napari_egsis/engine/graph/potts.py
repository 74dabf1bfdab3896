"""Smooth a labelling under a Potts model: one minimum cut between each node's two best classes.

Two candidates per node make the cost independent of the number of classes. With two classes the
result is exact.
"""

from typing import NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import Adjacency
from napari_egsis.engine.graph.mincut import min_cut


class Unary(NamedTuple):
    """Each node's two best classes, and the log-odds of the higher-numbered one over the other."""

    low: Array
    high: Array
    lead: Array

    @classmethod
    def of(cls, scores: Array) -> "Unary":
        """Choose the two best classes from (class, node) scores."""
        if len(scores) == 2:
            low = np.zeros(scores.shape[1], np.uint16)
            return cls(low, low + 1, (scores[1] - scores[0]).astype(np.float32))
        pair = np.sort(np.argpartition(scores, -2, axis=0)[-2:], axis=0)
        lead = np.diff(np.take_along_axis(scores, pair, 0), axis=0)[0]
        return cls(pair[0].astype(np.uint16), pair[1].astype(np.uint16), lead.astype(np.float32))

    def classes(self, higher: Array) -> Array:
        return self.low + higher * (self.high - self.low)


def smooth(unary: Unary, adjacency: Adjacency, weights: Array) -> Array:
    """Choose each node's class, where an edge costs its weight if its ends differ.

    If two ends have different candidates, each takes the other's best class as given.
    """
    low, high, gain = unary
    if (low != low[:1]).any() or (high != high[:1]).any():
        ends, best = adjacency.edges, unary.classes(gain > 0)
        unlike = np.not_equal(*low[ends]) | np.not_equal(*high[ends])
        for own, other in (ends[:, unlike], ends[::-1, unlike]):
            pull = (best[other] == high[own]) * 1.0 - (best[other] == low[own])
            gain = gain + np.bincount(own, pull * weights[unlike], len(gain))
        weights = weights * ~unlike
    return unary.classes(min_cut(gain, adjacency, weights))
