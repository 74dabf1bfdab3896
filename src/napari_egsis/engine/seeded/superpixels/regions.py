"""Measure superpixels: their pixels, colors, places and contacts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.image.neighborhood import all_moves, neighbors


@dataclass(frozen=True)
class Regions:
    """Parts of an image, and the edges between those that touch."""

    sizes: Array
    moments: Array
    """A row per region: the means of z, y and x, of each channel, and of each channel's square."""
    edges: Array
    """The (2, edge) int32 pairs of touching regions, the lower one first."""
    contact: Array
    """The area of the border that the two ends of each edge share."""

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def centres(self) -> Array:
        """The (region, zyx) centroids, in pixels."""
        return self.moments[:, :3].astype(np.float32)

    @cached_property
    def means(self) -> Array:
        return np.hsplit(self.moments[:, 3:], 2)[0].astype(np.float32)

    @cached_property
    def deviations(self) -> Array:
        means, squares = np.hsplit(self.moments[:, 3:], 2)
        return np.sqrt(np.maximum(squares - means**2, 0)).astype(np.float32)

    @cached_property
    def usual_variance(self) -> float:
        """The median variance of color within a region: the image's noise and fine texture."""
        return float(np.median(np.square(self.deviations).sum(axis=1)))

    def average(self, values: Array, groups: Array) -> Array:
        """The mean, over the pixels of each group of regions, of (region, column) `values`."""
        shares = self.sizes / np.bincount(groups, self.sizes)[groups]
        return csr_array((shares, groups, np.arange(len(self) + 1))).T @ values

    def merged(self, groups: Array) -> "Regions":
        """Merge the regions of each group. `groups` numbers the groups from 0 without gaps."""
        sizes, ends = np.bincount(groups, self.sizes), groups.take(self.edges)
        edges, contact = _summed(ends, self.contact, len(sizes))
        return Regions(sizes, self.average(self.moments, groups), edges, contact)


@dataclass(frozen=True)
class Superpixels(Regions):
    """Regions with their label image and lists of their pixels."""

    labels: Array
    """The superpixel of each pixel, as (z, y, x) int32."""
    members: Array
    """Flat pixel indices; superpixel `v` has `members[starts[v]:starts[v + 1]]`."""
    starts: Array

    def pixels_of(self, chosen: Array) -> Array:
        """The flat pixel indices of the `chosen` superpixels, concatenated."""
        return _members_of(chosen, self.members, self.starts)

    def samples(self, count: int) -> Array:
        """Pick `count` evenly spread flat pixel indices in each superpixel."""
        places = self.sizes[:, None] * ((np.arange(count) + 0.5) / count)
        return self.members.take(self.starts[:-1, None] + places.astype(np.intp))

    def paint(self, classes: Array) -> Array:
        """A (z, y, x) uint16 image of each superpixel's class."""
        out = np.empty(self.labels.shape, np.uint16)
        look_up(classes.astype(np.uint16), self.labels.reshape(-1), out.reshape(-1))
        return out

    def count(self, marks: Array) -> tuple[Array, Array, Array]:
        """The class, superpixel and pixel count of each mark in each superpixel."""
        marks, labels = marks.reshape(-1), self.labels.reshape(-1)
        changes = (marks[1:] != marks[:-1]) | ((labels[1:] != labels[:-1]) & (marks[1:] > 0))
        starts = np.append(0, np.flatnonzero(changes) + 1)  # Runs are far fewer than pixels.
        cells = marks.take(starts).astype(np.intp) * len(self) + labels.take(starts)
        totals = np.bincount(cells, np.diff(starts, append=len(marks)))[len(self) :]
        cells = np.flatnonzero(totals)
        return *np.divmod(cells, len(self)), totals.take(cells)


def measure(labels: Array, colors: Array, spacing: Array, *, corners: bool = False) -> Superpixels:
    """Measure a label image. With `corners`, superpixels one pixel thin also touch diagonally."""
    count = int(labels.max()) + 1
    sizes, sums = totals(labels, colors, count)
    members, starts = np.empty(labels.size, np.int32), np.append(0, sizes.cumsum()).astype(np.int64)
    _list_members(labels.reshape(-1), starts.copy(), members)
    ends, contact, faces = _face_contacts(labels, count, spacing)
    if corners:  # In a line, a pixel shares at most two faces with its own superpixel.
        thin = 2 * np.count_nonzero(np.array(labels.shape) > 1) * sizes - faces <= 2 * sizes
        pairs = _corner_contacts(labels, _members_of(np.flatnonzero(thin), members, starts))
        ends, contact = np.hstack([ends, pairs]), np.append(contact, np.full(pairs.shape[1], 0.25))
    edges, contact = _summed(ends, contact, count)
    return Superpixels(sizes, sums / sizes[:, None], edges, contact, labels, members, starts)


def totals(labels: Array, colors: Array, count: int) -> tuple[Array, Array]:
    """The size of each of `count` labels, and its sums of positions, colors and squared colors."""
    sums = np.zeros((count, 4 + 2 * len(colors)))
    _moments(labels, colors, sums)
    return sums[:, 0].copy(), sums[:, 1:]


def _members_of(chosen: Array, members: Array, starts: Array) -> Array:
    sizes = starts[chosen + 1] - starts[chosen]
    offsets = np.repeat(starts[chosen + 1] - sizes.cumsum(), sizes)
    return members.take(offsets + np.arange(sizes.sum()))


def _summed(ends: Array, contact: Array, count: int) -> tuple[Array, Array]:
    """Sum the contacts of repeated edges, and drop the edges from a region to itself."""
    apart = np.flatnonzero(ends[0] != ends[1])
    first, second = ends.take(apart, axis=1)
    places = (np.minimum(first, second), np.maximum(first, second))
    matrix = csr_array((contact.take(apart), places), (count, count)).tocoo()
    return np.array(matrix.coords, np.int32), matrix.data


def _face_contacts(labels: Array, count: int, spacing: Array) -> tuple[Array, Array, Array]:
    """The pairs that touch, their shared areas, and how many faces each superpixel shares."""
    slots, crossings = 1 << (8 * count).bit_length(), np.empty(labels.shape[2], np.uint32)
    while True:
        keys, counts = np.full(slots, -1), np.zeros((slots, 3), np.int32)
        if _contacts(labels, crossings, keys, counts):
            break
        slots *= 4
    used = np.flatnonzero(keys >= 0)
    keys, counts = keys.take(used), counts.take(used, axis=0)
    ends = np.array([keys >> 32, keys & 0xFFFFFFFF], np.int32)
    faces = np.bincount(ends.ravel(), np.tile(counts @ np.ones(3), 2), count)
    return ends, counts @ (1 / spacing), faces


def _corner_contacts(labels: Array, pixels: Array) -> Array:
    moves = all_moves(labels.shape)
    moves = moves[np.abs(moves).sum(axis=1) > 1]
    found = []
    for part in np.array_split(pixels, len(pixels) // 100_000 + 1):
        own, others = labels.take(part), labels.take(neighbors(part, moves, labels.shape))
        apart = others != own
        found.append([np.broadcast_to(own, others.shape)[apart], others[apart]])
    return np.hstack(found)


@kernel
def _moments(labels: Array, colors: Array, sums: Array) -> None:
    channels, depth, height, width = colors.shape
    for line in range(depth * height):
        z, y, start = line // height, line % height, 0
        for stop in range(1, width + 1):
            if stop < width and labels[z, y, stop] == labels[z, y, stop - 1]:
                continue
            v, run = np.uint32(labels[z, y, stop - 1]), stop - start
            sums[v, 0] += run
            sums[v, 1] += run * z
            sums[v, 2] += run * y
            sums[v, 3] += run * (start + stop - 1) // 2
            for c in range(channels):
                total = squares = 0.0
                for x in range(np.uint64(start), np.uint64(stop)):
                    value = np.float64(colors[c, z, y, x])
                    total, squares = total + value, squares + value * value
                sums[v, np.uint32(4 + c)] += total
                sums[v, np.uint32(4 + channels + c)] += squares
            start = stop


@kernel
def _list_members(labels: Array, cursors: Array, members: Array) -> None:
    for i in range(len(labels)):
        v = np.uint32(labels[i])
        members[np.uint64(cursors[v])] = i
        cursors[v] += 1


@kernel
def _contacts(labels: Array, crossings: Array, keys: Array, counts: Array) -> bool:
    """Count shared faces along each axis in a hash table of pairs. False if the table is full."""
    depth, height, width = labels.shape
    room, mask = len(keys) * 3 // 4, len(keys) - 1
    for turn in range(3 * depth * height):
        z, y, axis = turn // 3 // height, turn // 3 % height, turn % 3
        nz, ny, shift, found = z + (axis == 0), y + (axis == 1), np.int64(axis == 2), 0
        if (nz == depth) | (ny == height):
            continue
        for x in range(width - shift):
            crossings[np.uint32(found)] = x
            found += labels[z, y, x] != labels[nz, ny, np.uint32(x + shift)]
        for k in range(found):
            here = np.int64(labels[z, y, crossings[k]])
            there = np.int64(labels[nz, ny, np.uint32(crossings[k] + shift)])
            low = here if here < there else there
            high = here + there - low
            key, slot = low << 32 | high, np.uint32((low * 7919 + high * 104729) & mask)
            while (keys[slot] != key) & (keys[slot] >= 0):
                slot = np.uint32((slot + 1) & mask)
            room -= keys[slot] < 0
            if room < 0:
                return False
            keys[slot] = key
            counts[slot, axis] += 1
    return True


@kernel
def look_up(table: Array, labels: Array, out: Array) -> None:
    """Write `table[labels]` to `out`, which may be `labels`, without a temporary array."""
    for i in range(len(labels)):
        out[i] = table[np.uint32(labels[i])]
