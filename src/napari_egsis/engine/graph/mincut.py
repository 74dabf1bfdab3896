"""Exact minimum cuts by growing two search trees (Boykov and Kolmogorov, 2004)."""

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import Index, helper, kernel
from napari_egsis.engine.graph.adjacency import Adjacency

_FREE, _TERMINAL, _ORPHAN = -1, -2, -3
_FAR = 1 << 30


def min_cut(gain: Array, adjacency: Adjacency, weights: Array) -> Array:
    """The set of nodes with the largest total `gain`, less the `weights` of the edges it cuts."""
    count, arcs = len(gain), (adjacency.starts, adjacency.heads, adjacency.twins)
    excess = gain.astype(np.float32)
    residual = weights.astype(np.float32, copy=False).take(adjacency.edge_of)
    _push_once(*arcs, residual, excess)
    tree, queued = np.sign(excess).astype(np.int8), excess != 0
    parent = _FREE + (_TERMINAL - _FREE) * queued.astype(np.int32)
    queue, orphans = np.empty((2, count + 1), np.uint32)
    active = np.flatnonzero(queued)
    queue[: len(active)] = active
    stamp, depth = np.zeros(count, np.int32), np.ones(count, np.int32)
    _cut(*arcs, residual, excess, tree, parent, stamp, depth, queue, queued, len(active), orphans)
    return tree > 0


@kernel
def _push_once(starts: Array, head: Array, twin: Array, residual: Array, excess: Array) -> None:
    """Saturate the paths of one arc, which carry much of the flow and need no search."""
    for i in range(len(excess)):
        if excess[i] > 0:
            for a in range(starts[i], starts[i + 1]):
                flow = -excess[head[a]]
                if flow > 0:
                    flow = flow if flow < excess[i] else excess[i]
                    flow = flow if flow < residual[a] else residual[a]
                    excess[i] -= flow
                    excess[head[a]] += flow
                    residual[a] -= flow
                    residual[twin[a]] += flow


@kernel
def _cut(
    starts: Array,
    head: Array,
    twin: Array,
    residual: Array,
    excess: Array,
    tree: Array,
    parent: Array,
    stamp: Array,
    depth: Array,
    queue: Array,
    queued: Array,
    back: int,
    orphans: Array,
) -> None:
    """Run the max-flow, leaving `tree` at 1 on the source's side. `parent` holds arcs."""
    count, front, time = len(excess), 0, np.int64(0)
    while front != back:
        node, bridge = queue[front], np.int64(-1)
        side = tree[node]
        for a in range(starts[node], starts[node + 1] if side else 0):
            outward, other = np.uint32(a) if side > 0 else twin[a], head[a]
            if residual[outward] <= 0:
                continue
            if tree[other] == -side:
                bridge = np.int64(outward)
                break
            if tree[other] == 0 or (stamp[other] <= stamp[node]) & (depth[other] > depth[node]):
                if (tree[other] == 0) & (not queued[other]):
                    queue[back], queued[other] = other, True
                    back = back + 1 if back < count else 0
                tree[other], parent[other] = side, twin[a]
                stamp[other], depth[other] = stamp[node], depth[node] + 1
        if bridge < 0:
            queued[node] = False
            front = front + 1 if front < count else 0
            continue
        time += 1
        taken, lost = 0, _augment(bridge, head, twin, residual, excess, parent, orphans)
        while taken != lost:
            node = orphans[taken]
            taken = taken + 1 if taken < count else 0
            side, nearest = tree[node], _FAR
            for a in range(starts[node], starts[node + 1]):
                if tree[head[a]] == side and residual[twin[a] if side > 0 else np.uint32(a)] > 0:
                    length = _distance_to_terminal(head[a], time, head, parent, stamp, depth)
                    if length < nearest:
                        nearest, bridge = length, np.int64(a)
            if nearest < _FAR:
                parent[node], stamp[node], depth[node] = bridge, time, nearest + 1
                continue
            tree[node], parent[node] = 0, _FREE
            for a in range(starts[node], starts[node + 1]):
                other = head[a]
                if tree[other] != side:
                    continue
                if (residual[twin[a] if side > 0 else np.uint32(a)] > 0) & (not queued[other]):
                    queue[back], queued[other] = other, True
                    back = back + 1 if back < count else 0
                if parent[other] == twin[a]:
                    parent[other], orphans[lost] = _ORPHAN, other
                    lost = lost + 1 if lost < count else 0


@helper
def _augment(
    bridge: Index,
    head: Array,
    twin: Array,
    residual: Array,
    excess: Array,
    parent: Array,
    orphans: Array,
) -> int:
    """Saturate the path through `bridge`, and list the nodes that this cuts from their tree."""
    flow, lost = residual[bridge], 0
    for to_sink in range(2):
        node = head[bridge] if to_sink else head[twin[bridge]]
        while parent[node] >= 0:
            up = np.uint32(parent[node])
            left = residual[up if to_sink else twin[up]]
            flow, node = left if left < flow else flow, head[up]
        left = -excess[node] if to_sink else excess[node]
        flow = left if left < flow else flow
    residual[bridge] -= flow
    residual[twin[bridge]] += flow
    for to_sink in range(2):
        node = head[bridge] if to_sink else head[twin[bridge]]
        while parent[node] >= 0:
            up = np.uint32(parent[node])
            along = up if to_sink else twin[up]
            residual[along] -= flow
            residual[twin[along]] += flow
            if residual[along] <= 0:
                parent[node], orphans[lost] = _ORPHAN, node
                lost += 1
            node = head[up]
        excess[node] += flow if to_sink else -flow
        if excess[node] == 0:
            parent[node], orphans[lost] = _ORPHAN, node
            lost += 1
    return lost


@helper
def _distance_to_terminal(
    start: Index, time: Index, head: Array, parent: Array, stamp: Array, depth: Array
) -> int:
    """A node's distance to its tree's root, cached along the path, or `_FAR` past an orphan."""
    node = start
    length: Index = 0
    while stamp[node] != time:
        if parent[node] == _TERMINAL:
            stamp[node], depth[node] = time, 1
        elif parent[node] < 0:
            return _FAR
        else:
            node, length = head[np.uint32(parent[node])], length + 1
    length += depth[node]
    node, left = start, length
    while stamp[node] != time:
        stamp[node], depth[node] = time, left
        node, left = head[np.uint32(parent[node])], left - 1
    return length
