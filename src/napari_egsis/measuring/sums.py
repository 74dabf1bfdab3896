"""Sums over each object's pixels, which are taken tile by tile and then joined."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Groups:
    """Entries, such as pixels, grouped by the object that they belong to."""

    ids: Array
    """Ascending."""
    numbers: Array
    """Each entry's place in `ids`."""

    @classmethod
    def of(cls, owners: Array) -> Self:
        """Neighbouring pixels mostly share an owner, so only the runs are sorted."""
        starts = np.flatnonzero(np.append(True, owners[1:] != owners[:-1])[: len(owners)])
        ids, numbers = np.unique(owners[starts], return_inverse=True)
        return cls(ids.astype(np.uint64), np.repeat(numbers, np.diff(starts, append=len(owners))))

    def sum(self, values: Array | None = None) -> Array:
        return np.bincount(self.numbers, values, len(self.ids)).astype(float, copy=False)

    def min(self, values: Array) -> Array:
        return self._extreme(np.minimum, np.inf, values)

    def max(self, values: Array) -> Array:
        return self._extreme(np.maximum, -np.inf, values)

    def _extreme(self, function: np.ufunc, start: float, values: Array) -> Array:
        found = np.full(len(self.ids), start)
        function.at(found, self.numbers, values)
        return found


@dataclass(frozen=True, eq=False)
class Sums:
    """Of some variables, such as the coordinates or an intensity. Each array has a value per id."""

    ids: Array
    counts: Array
    totals: list[Array]
    products: dict[tuple[int, int], Array]
    """Of two variables' deviations from the object's own means, which loses no digits."""
    lowest: list[Array]
    highest: list[Array]
    boundary: Array
    """The length or area of the outline, where that was asked for."""

    @classmethod
    def of(cls, owners: Array, variables: Sequence[Array], boundary: Array | None = None) -> Self:
        """From pixels, each with its owner's id and its share of the outline."""
        groups, variables = Groups.of(owners), [v.astype(float, copy=False) for v in variables]
        counts, totals = groups.sum(), [groups.sum(values) for values in variables]
        off = [v - (t / counts)[groups.numbers] for v, t in zip(variables, totals, strict=True)]
        pairs = combinations_with_replacement(range(len(variables)), 2)
        return cls(
            groups.ids,
            counts,
            totals,
            {(a, b): groups.sum(off[a] * off[b]) for a, b in pairs},
            [groups.min(values) for values in variables],
            [groups.max(values) for values in variables],
            np.zeros(len(counts)) if boundary is None else groups.sum(boundary),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """A product gains that of the part's means' deviations from the joint means."""
        if len(parts) == 1:
            return parts[0]

        def column(name: str, key: Any = slice(None)) -> Array:
            return np.concatenate([getattr(part, name)[key] for part in parts])

        groups, own = Groups.of(column("ids")), column("counts")
        variables, counts = range(len(parts[0].totals)), groups.sum(own)
        totals = [groups.sum(column("totals", v)) for v in variables]
        off = [column("totals", v) / own - (totals[v] / counts)[groups.numbers] for v in variables]
        products = {
            (a, b): groups.sum(column("products", (a, b)) + own * off[a] * off[b])
            for a, b in parts[0].products
        }
        return cls(
            groups.ids,
            counts,
            totals,
            products,
            [groups.min(column("lowest", v)) for v in variables],
            [groups.max(column("highest", v)) for v in variables],
            groups.sum(column("boundary")),
        )

    def means(self) -> Array:
        """(object, variable)"""
        return np.transpose(self.totals) / self.counts[:, None]

    def covariances(self) -> Array:
        """(object, variable, variable), of the whole population."""
        found = np.empty((len(self.ids), len(self.totals), len(self.totals)))
        for (a, b), product in self.products.items():
            found[:, a, b] = found[:, b, a] = product / self.counts
        return found
