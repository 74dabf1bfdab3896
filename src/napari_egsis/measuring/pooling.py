"""The numbers of a summary: objects or regions, pooled into groups such as images or wells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.measuring.columns import Columns
from napari_egsis.measuring.regions import SHARE

PERCENTILES = {"D10": 0.1, "D50": 0.5, "D90": 0.9}
_NAMES_AND_PLACES = (
    *("image", "well", "site", "frame", "time_seconds", "plane"),
    *("id", "class", "parent", "parent_class", "predecessor", "unit", "warning"),
)


def measurements_of(table: pd.DataFrame) -> list[str]:
    """The numeric columns that are no id, place, box or frame."""
    return [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind in "iuf" and name not in _NAMES_AND_PLACES
        if not name.startswith(("centroid_", "bbox_")) and not name.endswith("_id")
    ]


def numbers_of(column: pd.Series) -> Array:
    """A column as floats, with NaN for what is missing or infinite, such as a ratio to 0."""
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def divided(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 0)


@dataclass
class Pool:
    """A table whose rows each belong to a class and a field, which is one frame of one image.

    Each method takes the group of every field, numbered from 0. It returns columns with a value
    per group or, if `by_class`, per group and class. A group with no good field has only NaN.
    """

    table: pd.DataFrame
    fields: Array
    kinds: Array
    """Each row's place in `classes`."""
    classes: Sequence[str]
    good: Array
    """Whether each field has a result. The others have no rows."""
    sizes: Array
    """Each field's searched area or volume, or NaN."""
    density: tuple[str, float] | None
    """The name of the density's column, and the searched size that it refers to."""
    tick: Callable[[], None]

    @property
    def size_name(self) -> str:
        return "volume" if "volume" in self.table else "area"

    def columns(self, groups: Array, *, by_class: bool = False) -> Columns:
        count, width = groups.max(initial=-1) + 1, len(self.classes)
        cells = groups[self.fields] * width + self.kinds
        if SHARE in self.table:
            found = self._of_regions(groups, cells, count, by_class)
        else:
            found = self._of_objects(groups, cells, count, by_class)
        known = np.bincount(groups, self.good, count).repeat(width if by_class else 1) > 0
        return {name: np.where(known, values, np.nan) for name, values in found.items()}

    def _of_objects(self, groups: Array, cells: Array, count: int, by_class: bool) -> Columns:
        width = len(self.classes)
        counts = np.bincount(cells, minlength=count * width).reshape(count, width)
        shares = divided(counts, counts.sum(axis=1, keepdims=True))
        searched = np.bincount(groups, np.where(self.good, self.sizes, 0), count)
        if by_class:
            found = {"count": counts.ravel(), SHARE: shares.ravel()}
            searched = searched.repeat(width)
        else:
            found = {"count": counts.sum(axis=1)}
            found |= self._per_class("count", counts) | self._per_class(SHARE, shares)
        if self.density:
            found[f"searched_{self.size_name}"] = searched
            found[self.density[0]] = divided(found["count"] * self.density[1], searched)
        codes = cells if by_class else groups[self.fields]
        return found | self._statistics(codes, len(found["count"]))

    def _statistics(self, codes: Array, count: int) -> Columns:
        """One column is worked on at a time, so that the table is never copied."""
        keys, found = pd.Categorical.from_codes(codes, pd.RangeIndex(count)), {}

        def grouped(name: str) -> Any:
            self.tick()
            values = pd.Series(numbers_of(self.table[name]), copy=False)
            return values.groupby(keys, observed=False)

        if "equivalent_diameter" in self.table and count:
            values = grouped("equivalent_diameter").quantile(list(PERCENTILES.values()))
            found = dict(zip(PERCENTILES, values.to_numpy().reshape(count, -1).T, strict=True))
        for name in measurements_of(self.table):
            values = grouped(name)
            found[f"mean_{name}"] = values.mean().to_numpy()
            found[f"median_{name}"] = values.median().to_numpy()
        return found

    def _of_regions(self, groups: Array, cells: Array, count: int, by_class: bool) -> Columns:
        width, size = len(self.classes), self.size_name
        own, shares = numbers_of(self.table[size]), numbers_of(self.table[SHARE])

        def summed(weights: Array) -> Array:
            return np.bincount(cells, np.nan_to_num(weights), count * width).reshape(count, width)

        # A class has a row in each separate plane, and its share is of that plane.
        planes = np.bincount(self.fields * width + self.kinds, minlength=len(groups) * width)
        planes = planes.reshape(len(groups), width).max(axis=1, initial=0)
        covered, shared = (np.bincount(self.fields, one, len(groups)) for one in (own, shares))
        whole = np.where(shared > 0, divided(covered, shared) * planes, self.sizes)
        searched = np.bincount(groups, np.where(self.good, whole, 0), count)
        sizes = summed(own)
        shares = np.where(sizes == 0, 0, divided(sizes, searched[:, None]))
        if not by_class:
            found = self._per_class(size, sizes) | self._per_class(SHARE, shares)
            return found | {f"searched_{size}": searched}
        found = {size: sizes.ravel(), SHARE: shares.ravel()}
        for name in measurements_of(self.table):
            if name.startswith("intensity_mean"):
                values = numbers_of(self.table[name])
                found[name] = divided(summed(values * own), summed(own * ~np.isnan(values))).ravel()
        return found

    def _per_class(self, name: str, values: Array) -> Columns:
        return {f"{name}_{one}": values[:, place] for place, one in enumerate(self.classes)}
