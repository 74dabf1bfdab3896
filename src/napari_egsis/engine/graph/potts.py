"""Smooth a labelling under a Potts model: one minimum cut between each node's two best classes.

Two candidates per node make the cost independent of the number of classes. With two classes the
result is exact.
"""

from typing import NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.graph.network import Network


class Unary(NamedTuple):
    """Each node's two best classes, and the lead of the one with the higher number."""

    low: Array
    high: Array
    lead: Array

    @classmethod
    def of(cls, scores: Array) -> "Unary":
        """From (class, node) scores."""
        if len(scores) == 2:
            low = np.zeros(scores.shape[1], np.uint16)
            return cls(low, low + 1, (scores[1] - scores[0]).astype(np.float32))
        pair = np.sort(np.argpartition(scores, -2, axis=0)[-2:], axis=0)
        lead = np.diff(np.take_along_axis(scores, pair, 0), axis=0)[0]
        return cls(pair[0].astype(np.uint16), pair[1].astype(np.uint16), lead.astype(np.float32))

    def classes(self, higher: Array) -> Array:
        return self.low + higher * (self.high - self.low)


def smooth(unary: Unary, network: Network, weights: Array) -> Array:
    """The class of each node, where an edge costs its weight if its ends differ.

    Ends with different candidates cannot be cut apart. Each takes the other's best class as given.
    """
    low, high, gain = unary
    if (low != low[:1]).any() or (high != high[:1]).any():
        ends, best = network.edges, unary.classes(gain > 0)
        unlike = np.not_equal(*low[ends]) | np.not_equal(*high[ends])
        for own, other in (ends[:, unlike], ends[::-1, unlike]):
            pull = (best[other] == high[own]) * 1.0 - (best[other] == low[own])
            gain = gain + np.bincount(own, pull * weights[unlike], len(gain))
        weights = weights * ~unlike
    return unary.classes(min_cut(gain, network, weights))
