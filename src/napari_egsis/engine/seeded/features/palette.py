"""A small palette of an image's own colors, over which each class's appearance is learned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel


@dataclass(frozen=True)
class Palette:
    """A complete binary tree over color space. Node `n` has the children `2 n` and `2 n + 1`.

    Each node halves its samples' widest channel at their mean, so that a rare color which lies far
    from the rest is soon by itself.
    """

    channels: Array
    thresholds: Array
    means: Array
    """The (entry, channel) mean colors. An entry that got no samples lies far from all others."""

    @classmethod
    def fit(cls, samples: Array, depth: int = 7) -> Self:
        """Fit `2 ** depth` entries to (channel, sample) values."""
        channels, thresholds = np.zeros(1 << depth, np.uint32), np.zeros(1 << depth, np.float32)
        at, columns = np.zeros(samples.shape[1], np.intp), np.arange(samples.shape[1])
        values = samples.astype(float)
        for level in range(depth):
            count, nodes = 1 << level, slice(1 << level, 2 << level)
            sizes = np.maximum(np.bincount(at, minlength=count), 1)
            means, squares = (
                np.array([np.bincount(at, row, count) for row in power]) / sizes
                for power in (values, values**2)
            )
            channels[nodes] = widest = (squares - means**2).argmax(axis=0)
            thresholds[nodes] = means[widest, np.arange(count)]
            at = 2 * at + (samples[widest.take(at), columns] > thresholds[nodes].take(at))
        sizes, *sums = (np.bincount(at, row, 1 << depth) for row in (None, *values))
        return cls(channels, thresholds, np.where(sizes, sums / np.maximum(sizes, 1), 1e6).T)

    def __len__(self) -> int:
        return len(self.channels)

    def similarity(self, width: float) -> Array:
        """The (entry, entry) similarity. Its heavy tails still rank entries that are far apart."""
        squares = cdist(self.means, self.means, "sqeuclidean")
        return ((1 + squares / width**2) ** -2).astype(np.float32)

    def entries(self, colors: Array, pixels: Array) -> Array:
        """The entry of each of the flat `pixels` of a (channel, ...) image."""
        found = np.ones(pixels.size, np.uint32)
        flat, depth = colors.reshape(len(colors), -1), len(self).bit_length() - 1
        places = np.ascontiguousarray(pixels, np.int32).reshape(-1)
        _descend(flat, places, self.channels, self.thresholds, depth, found)
        return (found - len(self)).astype(np.uint16).reshape(pixels.shape)


@kernel
def _descend(
    colors: Array, pixels: Array, channels: Array, thresholds: Array, depth: int, at: Array
) -> None:
    """Descend the tree in blocks of pixels, so that the processor overlaps their steps."""
    for start in range(0, len(pixels), 64):
        stop = start + 64 if start + 64 < len(pixels) else len(pixels)
        for _ in range(depth):
            for i in range(np.uint64(start), np.uint64(stop)):
                node = at[i]
                at[i] = 2 * node + (colors[channels[node], np.uint32(pixels[i])] > thresholds[node])
