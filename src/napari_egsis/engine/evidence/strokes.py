"""Painted strokes as evidence. A short stroke beside long ones is a correction, and acts nearby."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.graph.network import components
from napari_egsis.engine.picture import Picture


@dataclass(frozen=True)
class Strokes:
    """The last four arrays have an entry for each class in each superpixel where it is painted."""

    marks: Array
    count: int
    """Of classes."""
    classes: Array
    superpixels: Array
    sizes: Array
    lengths: Array
    """Of the whole stroke that the entry is part of, in the units of the spacing."""

    @classmethod
    def of(cls, marks: Array, count: int, picture: Picture) -> Self:
        regions = picture.superpixels
        votes = regions.count(marks, count).tocoo()
        classes, painted = votes.coords
        # Entries of one class are one stroke where their superpixels touch.
        number = csr_array((np.arange(1, len(painted) + 1), (painted, classes)), votes.shape[::-1])
        held = np.bincount(painted, minlength=len(regions)) > 0
        first, second = (number[ends] for ends in regions.edges[:, held[regions.edges].all(axis=0)])
        both = first.astype(bool).multiply(second.astype(bool))
        pairs = np.array([side.multiply(both).data - 1 for side in (first, second)])
        stroke = components(pairs, len(painted))

        places, weights = regions.centres[painted] * picture.spacing, votes.data.astype(float)
        areas = np.bincount(stroke, weights)
        variance = sum(
            np.bincount(stroke, weights * x**2) / areas - (np.bincount(stroke, weights * x) / areas) ** 2
            for x in places.T
        )
        lengths = np.sqrt(12 * np.maximum(variance, 0) + picture.grain**2)
        return cls(marks, count, classes, painted, weights, lengths[stroke])

    def class_range(self, superpixels: int) -> Array:
        """(2, superpixel): the lowest and the highest class in each, reversed where none is."""
        ends = np.tile([[self.count], [-1]], superpixels)
        np.minimum.at(ends[0], self.superpixels, self.classes.astype(ends.dtype))
        np.maximum.at(ends[1], self.superpixels, self.classes.astype(ends.dtype))
        return ends

    def votes(self, groups: Array, vertices: int, weights: Array | float = 1.0) -> Array:
        """The painted pixels of each class, as (class, vertex)."""
        cells = self.classes.astype(np.intp) * vertices + groups.take(self.superpixels)
        return np.bincount(cells, self.sizes * weights, self.count * vertices).reshape(-1, vertices)

    def evidence(self, groups: Array, vertices: int, k) -> Evidence:
        longest = np.zeros(self.count)
        np.maximum.at(longest, self.classes, self.lengths)
        firmness = (self.lengths / longest[self.classes]) ** k.dab
        painted = self.votes(groups, vertices).sum(axis=0)
        sources = self.votes(groups, vertices, firmness) / np.maximum(painted, 1)
        return Evidence(sources, fixed=self.marks)
