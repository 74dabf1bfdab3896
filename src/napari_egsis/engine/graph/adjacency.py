"""An undirected graph as compressed adjacency lists, and shortest paths on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel

UNREACHED = 1e9


@dataclass(frozen=True)
class Adjacency:
    """Vertex `v` has the arcs `starts[v]:starts[v + 1]`, to lower vertices before `middles[v]`."""

    edges: Array
    starts: Array
    middles: Array
    heads: Array
    twins: Array
    """The reverse of each arc."""
    edge_of: Array

    @classmethod
    def of(cls, edges: Array, count: int) -> Self:
        """Build the lists from (2, edge) `edges`, which have the lower vertex first."""
        edges = np.ascontiguousarray(edges, np.int32)
        higher, lower = (np.bincount(ends, minlength=count) for ends in edges)
        starts = np.append(0, np.cumsum(lower + higher)).astype(np.uint32)
        middles = (starts[:-1] + lower).astype(np.uint32)
        heads, twins, edge_of = np.empty((3, edges.size), np.uint32)
        _place_arcs(edges, starts.copy(), middles.copy(), heads, twins, edge_of)
        return cls(edges, starts, middles, heads, twins, edge_of)

    def __len__(self) -> int:
        return len(self.middles)

    def degrees(self, weights: Array) -> Array:
        first, second = (np.bincount(ends, weights, len(self)) for ends in self.edges)
        return first + second

    def distances(self, starts: Array, lengths: Array) -> Array:
        """The shortest distance to each vertex, for each row of initial distances in `starts`."""
        found, arcs = np.array(starts, float, order="C"), lengths.astype(float).take(self.edge_of)
        for row in found:
            _shortest_paths(self.starts, self.heads, arcs, row < UNREACHED, row)
        return found

    def connected(self, sources: Array, labels: Array) -> Array:
        """The vertices that a source reaches without leaving its own label."""
        walls = UNREACHED * np.not_equal(*labels.take(self.edges))
        return self.distances(UNREACHED * ~sources[None], walls)[0] == 0


def distances_between(points: Array, edges: Array) -> Array:
    """The Euclidean distance between the two ends of each edge."""
    difference = points.take(edges[0], axis=0) - points.take(edges[1], axis=0)
    return np.sqrt(np.einsum("ij,ij->i", difference, difference))


@kernel
def _place_arcs(
    edges: Array, down: Array, up: Array, heads: Array, twins: Array, edge_of: Array
) -> None:
    for e in range(edges.shape[1]):
        low, high = np.uint32(edges[0, e]), np.uint32(edges[1, e])
        there, back = up[low], down[high]
        heads[there], twins[there], edge_of[there] = high, back, e
        heads[back], twins[back], edge_of[back] = low, there, e
        up[low], down[high] = there + 1, back + 1


@kernel
def _shortest_paths(
    starts: Array, heads: Array, lengths: Array, pending: Array, distance: Array
) -> None:
    """Sweep up and down the vertices, which lie in image order, until no path shortens."""
    count, changed, upward = len(distance), True, True
    while changed:
        changed = False
        for k in range(count):
            v = np.uint32(k if upward else count - 1 - k)
            if pending[v]:
                pending[v] = False
                for a in range(starts[v], starts[v + 1]):
                    if distance[v] + lengths[a] < distance[heads[a]]:
                        distance[heads[a]] = distance[v] + lengths[a]
                        pending[heads[a]] = changed = True
        upward = not upward
