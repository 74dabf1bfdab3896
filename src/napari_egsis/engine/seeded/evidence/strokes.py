"""Painted strokes as evidence. One that is short beside others of its class is a correction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.engine.seeded.superpixels.connectivity import components


@dataclass(frozen=True)
class Strokes:
    """From `classes` on, each array has an entry for each class in each superpixel it marks."""

    marks: Array
    count: int
    """Of classes."""
    classes: Array
    superpixels: Array
    sizes: Array
    """In pixels."""
    lengths: Array
    """Of the whole stroke that the entry is part of, in the units of the spacing."""
    coverage: Array
    """How well the superpixel is covered, beside the best covered one of the stroke."""

    @classmethod
    def of(cls, marks: Array, count: int, picture: Picture) -> Self:
        regions = picture.superpixels
        classes, painted, sizes = regions.count(marks)
        # Entries are one stroke where they have one class, and lead in superpixels that touch.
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
        coverage = _beside_largest(sizes / regions.sizes.take(painted), stroke)
        return cls(marks, count, classes, painted, sizes, lengths, coverage)

    def class_range(self, superpixels: int) -> Array:
        """(2, superpixel): the lowest and the highest class in each, reversed where none is."""
        ends = np.tile([[self.count], [-1]], superpixels)
        np.minimum.at(ends[0], self.superpixels, self.classes)
        np.maximum.at(ends[1], self.superpixels, self.classes)
        return ends

    def votes(self, groups: Array, vertices: int, weights: Array | float = 1.0) -> Array:
        """The painted pixels of each class, as (class, vertex)."""
        cells = self.classes * vertices + groups.take(self.superpixels)
        return np.bincount(cells, self.sizes * weights, self.count * vertices).reshape(-1, vertices)

    def evidence(self, groups: Array, vertices: int, side: float, *, corrections: bool) -> Evidence:
        """A correction holds less firmly, and not at all in a superpixel that it only grazes.

        A dab counts as long as a usual vertex is wide, its `side`, so it acts alike at any size.
        """
        lengths = np.maximum(self.lengths, side)
        firmness = np.sqrt(_beside_largest(lengths, self.classes)) if corrections else 1.0
        held = self.votes(groups, vertices, firmness * (self.coverage >= 1 - firmness))
        return Evidence(held / np.maximum(self.votes(groups, vertices).sum(0), 1), fixed=self.marks)


def _beside_largest(values: Array, groups: Array) -> Array:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return values / largest.take(groups)
