"""Painted strokes as evidence. A stroke far shorter than others of its class is a correction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.superpixels.connectivity import components


@dataclass(frozen=True)
class Strokes:
    """Strokes by superpixel: the 1D arrays have an entry for each class in each superpixel."""

    marks: Array
    count: int
    """The number of classes."""
    classes: Array
    superpixels: Array
    sizes: Array
    """The number of painted pixels."""
    lengths: Array
    """The length of the whole stroke that the entry is part of, in the units of the spacing."""
    coverage: Array
    """The painted share of the superpixel, relative to the stroke's best covered one."""

    @classmethod
    def of(cls, marks: Array, count: int, picture: Picture) -> Self:
        regions = picture.superpixels
        classes, painted, sizes = regions.count(marks)
        # Two entries are one stroke if their class has the majority in touching superpixels.
        leader, order = np.full(len(regions), -1), np.argsort(sizes, kind="stable")
        leader[painted.take(order)] = order
        ends = leader.take(regions.edges)
        ends = ends.compress((ends[0] >= 0) & (ends[1] >= 0), axis=1)
        stroke = components(ends.compress(np.equal(*classes.take(ends)), axis=1), len(painted))

        def mean(values: Array) -> Array:
            return np.bincount(stroke, sizes * values) / np.bincount(stroke, sizes)

        places = regions.centres.take(painted, axis=0) * picture.spacing
        variance = sum(mean(x * x) - mean(x) ** 2 for x in places.T)
        lengths = np.sqrt(12 * np.maximum(variance, 0) + picture.grain**2).take(stroke)
        coverage = _relative_to_largest(sizes / regions.sizes.take(painted), stroke)
        return cls(marks, count, classes, painted, sizes, lengths, coverage)

    def class_range(self, superpixels: int) -> Array:
        """The lowest and highest class in each superpixel, as 2 rows; reversed if unpainted."""
        ends = np.tile([[self.count], [-1]], superpixels)
        np.minimum.at(ends[0], self.superpixels, self.classes)
        np.maximum.at(ends[1], self.superpixels, self.classes)
        return ends

    def votes(self, groups: Array, vertices: int, weights: Array | float = 1.0) -> Array:
        """The painted pixels of each class, as (class, vertex)."""
        cells = self.classes * vertices + groups.take(self.superpixels)
        return np.bincount(cells, self.sizes * weights, self.count * vertices).reshape(-1, vertices)

    def evidence(self, groups: Array, vertices: int, side: float, *, corrections: bool) -> Evidence:
        """The strokes as sources. A correction is weaker, and ignores superpixels it only grazes.

        A dab counts as one vertex `side` long, so that it acts alike in images of any size.
        """
        lengths = np.maximum(self.lengths, side)
        firmness = np.sqrt(_relative_to_largest(lengths, self.classes)) if corrections else 1.0
        held = self.votes(groups, vertices, firmness * (self.coverage >= 1 - firmness))
        return Evidence(held / np.maximum(self.votes(groups, vertices).sum(0), 1), fixed=self.marks)


def _relative_to_largest(values: Array, groups: Array) -> Array:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return values / largest.take(groups)
