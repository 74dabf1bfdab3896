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
    """The objects' ids, in ascending order."""
    numbers: Array
    """Each entry's index into `ids`."""

    @classmethod
    def of(cls, owners: Array) -> Self:
        """Group entries by id. Neighbouring pixels mostly share one, so only runs are sorted."""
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
    """Per-object sums of variables, such as coordinates or an intensity, with a value per id."""

    ids: Array
    counts: Array
    totals: list[Array]
    products: dict[tuple[int, int], Array]
    """Sums of products of two variables, centred on each object's means to keep precision."""
    lowest: list[Array]
    highest: list[Array]
    boundary: Array
    """The perimeter or surface, or zeros if it was not measured."""

    @classmethod
    def of(cls, owners: Array, variables: Sequence[Array], boundary: Array | None = None) -> Self:
        """Sum over pixels, each with its object's id and its share of that object's outline."""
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
        """Combine the sums of several tiles, and recentre the products on the joint means."""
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
        """The means, as (object, variable)."""
        return np.transpose(self.totals) / self.counts[:, None]

    def covariances(self) -> Array:
        """The population covariances, as (object, variable, variable)."""
        found = np.empty((len(self.ids), len(self.totals), len(self.totals)))
        for (a, b), product in self.products.items():
            found[:, a, b] = found[:, b, a] = product / self.counts
        return found
