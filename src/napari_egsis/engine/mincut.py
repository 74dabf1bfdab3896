"""Exact minimum cuts by growing two search trees (Boykov and Kolmogorov, 2004)."""

import numpy as np

from napari_egsis.engine.compiled import Array, kernel

_FREE, _TERMINAL, _ORPHAN = -1, -2, -3


def min_cut(gain: Array, edges: Array, weights: Array) -> Array:
    """The set of nodes with the largest total `gain`, less the `weights` of the edges it cuts."""
    side = np.zeros(len(gain), np.int8)
    _cut(
        gain.astype(np.float32),
        np.ascontiguousarray(edges[0], np.int32),
        np.ascontiguousarray(edges[1], np.int32),
        np.ascontiguousarray(weights, np.float32),
        side,
    )
    return side > 0


@kernel
def _arcs(count: int, tails: Array, heads: Array, weights: Array) -> tuple[Array, ...]:
    """Both directions of every edge, grouped by node."""
    starts = np.zeros(count + 1, np.uint32)
    for e in range(len(weights)):
        starts[tails[e] + 1] += 1
        starts[heads[e] + 1] += 1
    for i in range(count):
        starts[i + 1] += starts[i]
    cursor = starts.copy()
    head, twin = np.empty(2 * len(weights), np.uint32), np.empty(2 * len(weights), np.uint32)
    room = np.empty(2 * len(weights), np.float32)
    for e in range(len(weights)):
        u, v = np.uint32(tails[e]), np.uint32(heads[e])
        a, b = cursor[u], cursor[v]
        cursor[u] += 1
        cursor[v] += 1
        head[a], head[b], twin[a], twin[b] = v, u, b, a
        room[a] = room[b] = weights[e]
    return starts, head, twin, room


@kernel
def _cut(excess: Array, tails: Array, heads: Array, weights: Array, tree: Array) -> None:
    """Leave `tree` at 1 on the source's side. `parent` is the arc from a node to its parent."""
    count = len(excess)
    starts, head, twin, room = _arcs(count, tails, heads, weights)
    for i in range(count):  # Paths of one arc carry much of the flow, and need no search.
        for a in range(starts[i], starts[i + 1]):
            flow = min(excess[i], -excess[head[a]], room[a])
            if flow > 0:
                excess[i] -= flow
                excess[head[a]] += flow
                room[a] -= flow
                room[twin[a]] += flow
    parent = np.full(count, _FREE, np.int32)
    stamp, depth = np.zeros(count, np.int32), np.ones(count, np.int32)
    queue, queued = np.empty(count + 1, np.uint32), np.zeros(count, np.bool_)
    orphans = np.empty(count + 1, np.uint32)
    front = back = time = 0
    for i in range(count):
        if excess[i] != 0:
            tree[i], parent[i] = 1 if excess[i] > 0 else -1, _TERMINAL
            queue[back], queued[i] = i, True
            back += 1
    while front != back:
        node, bridge = queue[front], -1
        side = tree[node]
        if side:
            for a in range(starts[node], starts[node + 1]):
                outward, other = np.int64(a) if side > 0 else np.int64(twin[a]), head[a]
                if room[outward] <= 0:
                    continue
                if tree[other] == -side:
                    bridge = int(outward)
                    break
                if tree[other] == 0 or (stamp[other] <= stamp[node] and depth[other] > depth[node]):
                    if tree[other] == 0 and not queued[other]:
                        queue[back], queued[other] = other, True
                        back = back + 1 if back < count else 0
                    tree[other], parent[other] = side, twin[a]
                    stamp[other], depth[other] = stamp[node], depth[node] + 1
        if bridge < 0:
            queued[node] = False
            front = front + 1 if front < count else 0
            continue
        time += 1
        taken, lost = 0, _augment(bridge, head, twin, room, excess, parent, orphans)
        while taken != lost:
            node = orphans[taken]
            taken = taken + 1 if taken < count else 0
            side, nearest = tree[node], 1 << 30
            for a in range(starts[node], starts[node + 1]):
                if tree[head[a]] == side and (room[twin[a]] if side > 0 else room[a]) > 0:
                    length = _distance_to_terminal(head[a], time, head, parent, stamp, depth)
                    if length < nearest:
                        nearest, best = length, a
            if nearest < 1 << 30:
                parent[node], stamp[node], depth[node] = best, time, nearest + 1
                continue
            tree[node], parent[node] = 0, _FREE
            for a in range(starts[node], starts[node + 1]):
                other = head[a]
                if tree[other] != side:
                    continue
                if (room[twin[a]] if side > 0 else room[a]) > 0 and not queued[other]:
                    queue[back], queued[other] = other, True
                    back = back + 1 if back < count else 0
                if parent[other] == twin[a]:
                    parent[other], orphans[lost] = _ORPHAN, other
                    lost = lost + 1 if lost < count else 0


@kernel
def _augment(
    bridge: int, head: Array, twin: Array, room: Array, excess: Array, parent: Array, orphans: Array
) -> int:
    """Saturate the path through `bridge`, and list the nodes that this cuts from their tree."""
    flow, lost = room[bridge], 0
    for side in (1, -1):
        node = head[twin[bridge]] if side > 0 else head[bridge]
        while parent[node] >= 0:
            up = np.uint32(parent[node])
            flow = min(flow, room[twin[up] if side > 0 else up])
            node = head[up]
        flow = min(flow, abs(excess[node]))
    room[bridge] -= flow
    room[twin[bridge]] += flow
    for side in (1, -1):
        node = head[twin[bridge]] if side > 0 else head[bridge]
        while parent[node] >= 0:
            up = np.uint32(parent[node])
            along = twin[up] if side > 0 else up
            room[along] -= flow
            room[twin[along]] += flow
            if room[along] <= 0:
                parent[node], orphans[lost] = _ORPHAN, node
                lost += 1
            node = head[up]
        excess[node] -= flow if side > 0 else -flow
        if excess[node] == 0:
            parent[node], orphans[lost] = _ORPHAN, node
            lost += 1
    return lost


@kernel
def _distance_to_terminal(
    start: int, time: int, head: Array, parent: Array, stamp: Array, depth: Array
) -> int:
    """Huge if the way leads through an orphan. Distances that are found are noted on the way."""
    node, length = start, 0
    while stamp[node] != time:
        if parent[node] == _TERMINAL:
            stamp[node], depth[node] = time, 1
        elif parent[node] < 0:
            return 1 << 30
        else:
            node, length = head[np.uint32(parent[node])], length + 1
    length += depth[node]
    node, left = start, length
    while stamp[node] != time:
        stamp[node], depth[node] = time, left
        node, left = head[np.uint32(parent[node])], left - 1
    return length
