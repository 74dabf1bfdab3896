"""The coarse grid on which cells are grown, whose pixels are blocks of the image's pixels."""

from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.resampled import resample
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain

_RADIUS = 7.5
"""A nucleus has a radius of about this many blocks, unless it has fewer pixels."""


def pixel_size(image: ClassifierImage, domain: Domain) -> Array:
    """An image's pixel size along z, y and x, in the domain's unit. A plane is endlessly thick."""
    own = (domain.spacing and (image.spacing or domain.spacing)) or (1.0,) * domain.ndim
    return np.array((np.inf, *own)[-3:])


@dataclass(frozen=True, eq=False)
class BlockGrid:
    """Blocks start at the image's corner, so that all tiles agree on them."""

    block: Array
    steps: Array
    """The size of a block along z, y and x, in nuclear radii."""

    @classmethod
    def of(cls, spacing: Array, radius: float) -> Self:
        block = np.maximum(np.round(radius / _RADIUS / spacing), 1).astype(int)
        return cls(block, block * spacing / radius)

    def blocks(self, length: float) -> Array:
        """A length in nuclear radii, as a number of blocks along each axis."""
        return np.ceil(length / self.steps).clip(max=2**32).astype(int)

    def pooled(self, values: Array, join: np.ufunc = np.maximum) -> Array:
        """Reduce each block with `join`. A block at the image's end repeats its last pixels."""
        if (missing := -np.array(values.shape) % self.block).any():
            values = np.pad(values, [(0, n) for n in missing], "edge")
        for axis, size in enumerate(self.block):
            before = (slice(None),) * axis
            values = reduce(join, [values[*before, k::size] for k in range(size)])
        return values

    def means(self, values: Array) -> Array:
        return self.pooled(values, np.add) / np.float32(self.block.prod())

    def distances(self, nuclei: Array) -> Array:
        """How far each block lies from the nearest nucleus, in nuclear radii."""
        if not nuclei.any():
            return np.full(nuclei.shape, np.inf, np.float32)
        first = int(len(nuclei) == 1)  # A plane is quicker without its axis of z.
        away = ndimage.distance_transform_edt(
            nuclei.reshape(nuclei.shape[first:]) == 0, self.steps[first:]
        )
        return away.astype(np.float32).reshape(nuclei.shape)

    def enlarged(self, values: Array, shape: tuple[int, ...]) -> Array:
        """Interpolate the blocks' values at the pixels."""
        return resample(values, Window.whole(values.shape), Window.whole(shape), 1 / self.block)

    def enlarged_labels(self, labels: Array, shape: tuple[int, ...]) -> Array:
        """Give each pixel the label that has most weight in an interpolation, to avoid stairs."""
        owners = np.ix_(*(np.arange(n) // size for n, size in zip(shape, self.block, strict=True)))
        size = np.where(self.block > 1, 3, 1)
        mixed = ndimage.maximum_filter(labels, size) != ndimage.minimum_filter(labels, size)
        found, pixels = labels[owners], np.nonzero(mixed[owners])
        at = ((np.transpose(pixels) + 0.5) / self.block - 0.5).clip(0, np.array(labels.shape) - 1)
        votes, weights = [], []
        for corner in product(*(range(min(n, 2)) for n in self.block)):
            near = np.floor(at) + corner
            votes.append(labels[*np.minimum(near, np.array(labels.shape) - 1).astype(int).T])
            weights.append((1 - np.abs(near - at)).prod(axis=1))
        totals = [(np.equal(votes, one) * weights).sum(axis=0) for one in votes]
        found[pixels] = np.choose(np.argmax(totals, axis=0), votes)
        return found
