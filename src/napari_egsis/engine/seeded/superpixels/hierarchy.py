"""Merge small superpixels into large ones where the image is uniform and no short stroke is near.

Superpixels are always found at full resolution. A large image has far more than a graph needs, so
similar neighbors merge by Ward's criterion on SLIC's own distance. Every round is kept, and the
strokes decide which round is used in each place.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import distances_between
from napari_egsis.engine.image.colors import COLOR_STD
from napari_egsis.engine.seeded.superpixels.connectivity import components
from napari_egsis.engine.seeded.superpixels.regions import Regions

_ACROSS = 6
"""Ideally, this many vertices span a stroke, and also the distance from it to any place."""


@dataclass(frozen=True)
class Hierarchy:
    """Level 0 is the superpixels, and each further level the groups of one round."""

    parents: list[Array]
    """For each level but the last: the group, on the next level, of each region."""
    places: list[Array]
    widths: list[Array]
    """For each level but the first: each region's centre and width, in units of the spacing."""

    @classmethod
    def fit(
        cls, regions: Regions, spacing: Array, stiffness: float, wanted: int, budget: int
    ) -> Self:
        """Merge down to `wanted` regions, but across a strong edge only to meet the `budget`.

        `stiffness` is the color step that counts as much as a unit of distance.
        """
        parents, places, widths = [], [], []
        usual = np.median(regions.sizes)
        axes = max(int(np.count_nonzero(np.ptp(regions.centres, 0))), 1)
        while len(regions) > wanted:
            steps = distances_between(regions.means, regions.edges)
            spans = distances_between(regions.centres * spacing.astype(np.float32), regions.edges)
            costs = steps**2 + (stiffness * spans) ** 2
            costs /= (1 / regions.sizes)[regions.edges].sum(axis=0)
            costs *= 1 + 1e-3 * np.random.default_rng(0).random(len(costs))  # Flat images tie.
            groups = _cheapest_merges(regions, np.where(steps < COLOR_STD, costs, np.inf), wanted)
            if groups.max() >= 0.98 * len(regions) - 1:
                if len(regions) <= budget:
                    break
                groups = _cheapest_merges(regions, costs, budget)
            regions = regions.merged(groups)
            parents.append(groups)
            places.append(regions.centres * spacing)
            widths.append((np.maximum(regions.sizes, usual) * spacing.prod()) ** (1 / axes))
        return cls(parents, places, widths)

    def top(self, count: int) -> Array:
        """The group on the coarsest level of each of `count` superpixels."""
        groups = np.arange(count, dtype=np.int32)
        for parent in self.parents:
            groups = parent.take(groups)
        return groups

    def around(self, places: Array, lengths: Array, contested: Array, budget: int) -> Array:
        """Group the superpixels, more finely near strokes of these `lengths` at these `places`.

        `contested` is (2, superpixel): the lowest and the highest class painted in each. No group
        holds strokes of two classes.
        """
        room, pure, (low, high) = [], [], contested
        for parent, centres, widths in zip(self.parents, self.places, self.widths, strict=True):
            room.append(_room(centres, widths, places, lengths))
            lows, highs = np.full(len(centres), low.max()), np.full(len(centres), high.min())
            np.minimum.at(lows, parent, low)
            np.maximum.at(highs, parent, high)
            low, high = lows, highs
            pure.append(low >= high)
        for across in (_ACROSS, _ACROSS / 2, _ACROSS / 4, 0):
            groups = self._cut([(r >= across) & p for r, p in zip(room, pure, strict=True)])
            if groups.max() < budget:
                return groups
        return self.top(len(groups))

    def _cut(self, allowed: list[Array]) -> Array:
        """Each superpixel's highest allowed group, numbered in image order."""
        chosen, used = np.full(len(allowed[-1]), -1), 0
        for parent, may in zip(self.parents[::-1], allowed[::-1], strict=True):
            chosen = np.where((chosen < 0) & may, used + np.arange(len(may)), chosen).take(parent)
            used += len(may)
        own = np.arange(len(chosen))
        chosen = np.where(chosen < 0, used + own, chosen)
        first = np.full(used + len(own), len(own))
        np.minimum.at(first, chosen, own)
        leaders = first.take(chosen)
        return (np.cumsum(leaders == own, dtype=np.int32) - 1).take(leaders)


def _room(centres: Array, widths: Array, places: Array, lengths: Array) -> Array:
    """How many of its widths each region is from a short stroke, or that stroke is long."""
    room = np.full(len(centres), np.inf)
    asked = np.flatnonzero(_ACROSS * widths > lengths.min())
    if len(asked):
        reach = _ACROSS * widths.max()
        places, lengths = places[lengths < reach], np.append(lengths[lengths < reach], 0)
        gaps, nearest = KDTree(places).query(centres[asked], distance_upper_bound=reach)
        room[asked] = np.maximum(gaps, lengths[nearest]) / widths[asked]
    return room


def _cheapest_merges(regions: Regions, costs: Array, wanted: int) -> Array:
    """One round of Borůvka's algorithm: make the cheapest of the regions' best merges."""
    best = np.full(len(regions), np.inf)
    for ends in regions.edges:
        np.minimum.at(best, ends, costs)
    rank = min(len(regions) // 2, len(regions) - wanted)
    limit = min(np.partition(best, rank)[rank], np.finfo(float).max)
    chosen = (costs <= limit) & (costs == best[regions.edges]).any(axis=0)
    return components(regions.edges[:, chosen], len(regions))
