"""An undirected graph in the form that walks along it need, and the walks themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.engine.compiled import Array, kernel


@dataclass(frozen=True)
class Network:
    """Vertex `v` has the arcs `starts[v]:starts[v + 1]`; those before `middles[v]` lead down."""

    edges: Array
    starts: Array
    middles: Array
    heads: Array
    edge_of: Array

    @classmethod
    def of(cls, edges: Array, count: int) -> Self:
        """`edges` is (2, edge) int32, the lower vertex first."""
        lower, higher = (np.bincount(ends, minlength=count) for ends in edges[::-1])
        starts = np.concatenate([[0], np.cumsum(lower + higher)]).astype(np.uint32)
        middles = (starts[:-1] + lower).astype(np.uint32)
        heads, edge_of = np.empty((2, edges.size), np.uint32)
        _place_arcs(edges, starts.copy(), middles.copy(), heads, edge_of)
        return cls(edges, starts, middles, heads, edge_of)

    def degrees(self, weights: Array) -> Array:
        count = len(self.middles)
        return np.bincount(self.edges[0], weights, count) + np.bincount(
            self.edges[1], weights, count
        )

    def distances(self, sources: Array, lengths: Array) -> Array:
        """The length of the shortest path from any source to each vertex."""
        distance = np.where(sources, 0.0, 1e9)
        _shortest_paths(self.starts, self.heads, lengths[self.edge_of].astype(float), distance)
        return distance

    def connected(self, sources: Array, labels: Array) -> Array:
        """The vertices that a source reaches without leaving its own label."""
        reached = sources.copy()
        _flood(self.starts, self.heads, labels.astype(np.int64), reached)
        return reached


@kernel
def _place_arcs(edges: Array, down: Array, up: Array, heads: Array, edge_of: Array) -> None:
    for e in range(edges.shape[1]):
        low, high = edges[0, e], edges[1, e]
        heads[up[low]], edge_of[up[low]] = high, e
        heads[down[high]], edge_of[down[high]] = low, e
        up[low] += 1
        down[high] += 1


@kernel
def _shortest_paths(starts: Array, heads: Array, lengths: Array, distance: Array) -> None:
    """Sweep up and down the vertices, which lie in image order, until no path shortens."""
    count = len(distance)
    pending, changed, upward = distance == 0, True, True
    while changed:
        changed = False
        for k in range(count):
            v = k if upward else count - 1 - k
            if pending[v]:
                pending[v] = False
                for a in range(starts[v], starts[v + 1]):
                    if distance[v] + lengths[a] < distance[heads[a]]:
                        distance[heads[a]] = distance[v] + lengths[a]
                        pending[heads[a]] = changed = True
        upward = not upward


@kernel
def _flood(starts: Array, heads: Array, labels: Array, reached: Array) -> None:
    stack, size = np.empty(len(labels), np.uint32), 0
    for source in range(len(labels)):
        if reached[source]:
            stack[size] = source
            size += 1
    while size:
        size -= 1
        v = stack[size]
        for a in range(starts[v], starts[v + 1]):
            if not reached[heads[a]] and labels[heads[a]] == labels[v]:
                reached[heads[a]], stack[size] = True, heads[a]
                size += 1
