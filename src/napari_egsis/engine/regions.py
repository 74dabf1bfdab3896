"""Measure superpixels: their pixels, colors, places and contacts."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.compiled import Array, kernel


@dataclass(frozen=True)
class Regions:
    """The vertices of the graph, and the edges between those that touch."""

    labels: Array
    """(z, y, x) int32."""
    members: Array
    """Flat pixel indices; superpixel `v` has `members[starts[v]:starts[v + 1]]`."""
    starts: Array
    sizes: Array
    centres: Array
    """(vertex, 3), in pixels."""
    means: Array
    variances: Array
    edges: Array
    """(2, edge) int32, the lower vertex first."""
    contact: Array
    """The area of the border that the two ends of each edge share."""

    def __len__(self) -> int:
        return len(self.sizes)


def measure(labels: Array, colors: Array, spacing: Array) -> Regions:
    count, channels = int(labels.max()) + 1, len(colors)
    sums = np.zeros((count, 4 + 2 * channels))
    members, starts = np.empty(labels.size, np.int32), np.zeros(count + 1, np.int64)
    _moments(labels, colors, sums, starts, members)
    sizes = sums[:, 0].copy()
    centres, means, squares = np.split(sums[:, 1:] / sizes[:, None], [3, 3 + channels], axis=1)
    slots = 1 << (8 * count).bit_length()
    while True:
        keys, totals = np.full(slots, -1), np.zeros(slots)
        if _contacts(labels, 1 / spacing, keys, totals):
            break
        slots *= 4
    used = np.flatnonzero(keys >= 0)
    used = used[np.argsort(keys[used])]
    return Regions(
        labels=labels,
        members=members,
        starts=starts,
        sizes=sizes,
        centres=centres.astype(np.float32),
        means=means.astype(np.float32),
        variances=np.maximum(squares - means**2, 0).astype(np.float32),
        edges=np.array(np.divmod(keys[used], 1 << 32), np.int32),
        contact=totals[used],
    )


@kernel
def _moments(labels: Array, colors: Array, sums: Array, starts: Array, members: Array) -> None:
    channels, depth, height, width = colors.shape
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                v = np.uint32(labels[z, y, x])
                sums[v, 0] += 1
                sums[v, 1] += z
                sums[v, 2] += y
                sums[v, 3] += x
                for c in range(channels):
                    value = np.float64(colors[c, z, y, x])
                    sums[v, np.uint32(4 + c)] += value
                    sums[v, np.uint32(4 + channels + c)] += value * value
    for i in range(len(sums)):
        starts[i + 1] = starts[i] + int(sums[i, 0])
    cursor, flat = starts.copy(), labels.reshape(-1)
    for i in range(len(flat)):
        v = np.uint32(flat[i])
        members[np.uint64(cursor[v])] = i
        cursor[v] += 1


@kernel
def _contacts(labels: Array, areas: Array, keys: Array, totals: Array) -> bool:
    """Sum over touching pixels into a hash table of vertex pairs. False if the table is full."""
    depth, height, width = labels.shape
    room, mask = len(keys) * 3 // 4, len(keys) - 1
    crossings = np.empty(width, np.uint32)
    for z in range(depth):
        for y in range(height):
            for axis in range(3):
                nz, ny, shift = z + (axis == 0), y + (axis == 1), int(axis == 2)
                if nz == depth or ny == height:
                    continue
                here, there, found = labels[z, y], labels[nz, ny, shift:], 0
                for x in range(width - shift):
                    crossings[np.uint32(found)] = x
                    found += here[x] != there[x]
                for k in range(found):
                    at = crossings[k]
                    low, high = (
                        np.int64(min(here[at], there[at])),
                        np.int64(max(here[at], there[at])),
                    )
                    key, slot = low << 32 | high, (low * 7919 + high * 104729) & mask
                    while keys[slot] != key and keys[slot] >= 0:
                        slot = (slot + 1) & mask
                    room -= keys[slot] < 0
                    if room < 0:
                        return False
                    keys[slot] = key
                    totals[slot] += areas[axis]
    return True
