"""A small palette of an image's own colors, over which each class's appearance is learned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from napari_egsis.engine.compiled import Array, kernel

_FALLOFF = 11


@dataclass(frozen=True)
class Palette:
    """A binary tree over color space, grown by splitting the cell with the most variation."""

    nodes: Array
    """(node, 3): the channel to test, the first child, and the entry. A leaf is its own child."""
    thresholds: Array
    colors: Array

    @classmethod
    def of(cls, samples: Array, size: int) -> Self:
        """Fit at most `size` entries to (sample, channel) float32 values."""
        nodes, thresholds = np.zeros((2 * size, 3), np.int32), np.full(2 * size, 1e30, np.float32)
        colors = np.zeros((size, samples.shape[1]))
        return cls(nodes, thresholds, colors[: _grow(samples.copy(), nodes, thresholds, colors)])

    def entries(self, colors: Array, pixels: Array) -> Array:
        """The entry of each of the flat `pixels` of a (channel, ...) image."""
        found = np.zeros(len(pixels), np.int32)
        _descend(colors.reshape(len(colors), -1), pixels, self.nodes, self.thresholds, found)
        return found

    def likeness(self, width: float) -> Array:
        """How a sample of the row's entry counts towards the column's; each row sums to 1.

        The tails are heavy, so that a color that no class has shown goes to the nearest one.
        """
        near = (1 + cdist(self.colors, self.colors, "sqeuclidean") / width**2) ** -_FALLOFF
        return near / near.sum(axis=1, keepdims=True)


@kernel
def _grow(samples: Array, nodes: Array, thresholds: Array, colors: Array) -> int:
    size, channels = colors.shape
    spans = np.zeros((size, 4), np.int64)  # Start, stop, node, and the widest channel.
    variation = np.zeros(size)
    spans[0, 1], count, split = len(samples), 1, 0
    while True:
        for leaf in (split, count - 1):
            start, stop = spans[leaf, 0], spans[leaf, 1]
            variation[leaf] = 0
            for c in range(channels):
                total = squares = 0.0
                for i in range(start, stop):
                    total += samples[i, c]
                    squares += np.float64(samples[i, c]) ** 2
                colors[leaf, c] = total / (stop - start)
                scatter = squares - total * colors[leaf, c]
                if scatter > max(variation[leaf], 1e-6 * (stop - start)):
                    variation[leaf], spans[leaf, 3] = scatter, c
            nodes[spans[leaf, 2], 1], nodes[spans[leaf, 2], 2] = spans[leaf, 2], leaf
        for leaf in range(count):
            if variation[leaf] > variation[split]:
                split = leaf
        if count == size or variation[split] == 0:
            return count
        middle, stop, node, channel = (
            spans[split, 0],
            spans[split, 1],
            spans[split, 2],
            spans[split, 3],
        )
        thresholds[node] = colors[split, channel]
        for i in range(middle, stop):
            if samples[i, channel] <= thresholds[node]:
                for c in range(channels):
                    samples[i, c], samples[middle, c] = samples[middle, c], samples[i, c]
                middle += 1
        if middle == stop:  # Rounding put every sample on one side.
            thresholds[node] = 1e30
            return count
        nodes[node, 0], nodes[node, 1] = channel, 2 * count - 1
        spans[split, 1], spans[split, 2] = middle, 2 * count - 1
        spans[count, 0], spans[count, 1], spans[count, 2] = middle, stop, 2 * count
        count += 1


@kernel
def _descend(colors: Array, pixels: Array, nodes: Array, thresholds: Array, found: Array) -> None:
    """Blocks of pixels go down a level at a time, so that the processor overlaps their steps."""
    for start in range(0, len(pixels), 32):
        block, at, moving = pixels[start : start + 32], found[start : start + 32], True
        while moving:
            moving = False
            for i in range(len(block)):
                node = np.uint32(at[i])
                above = colors[np.uint32(nodes[node, 0]), np.uint32(block[i])] > thresholds[node]
                at[i] = nodes[node, 1] + above
                moving |= at[i] != node
        for i in range(len(block)):
            at[i] = nodes[at[i], 2]
