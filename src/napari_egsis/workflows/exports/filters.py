"""Conditions on a table's columns, and the histograms that they are chosen from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.units import LENGTHS
from napari_egsis.measuring.columns import unit_of
from napari_egsis.measuring.conditions import CHILD_SIZE, Filters
from napari_egsis.measuring.regions import SHARE
from napari_egsis.measuring.units import LITRES, VOLUME_UNIT

_FEWEST_BINS, _MOST_BINS = 10, 40
_FIRST = ("id", "frame", "plane", "class", "area", "volume", SHARE, "intensity_mean")
"""The columns that are looked at most come first."""
_SHARED = ("image", "well", "site", "unit", VOLUME_UNIT)
"""All the rows of one image have the same values in these columns."""


class MissingColumnError(InputError):
    """An image lacks a column that the user filters by."""


@dataclass(frozen=True)
class Histogram:
    counts: Array
    passing: Array
    """How many rows of each bar pass all filters."""
    edges: Array | None = None
    """The bins' edges. None if the bars are `categories`."""
    categories: tuple[Any, ...] = ()


def passing(table: pd.DataFrame, filters: Filters) -> Array:
    passed = np.ones(len(table), bool)
    for name, condition in filters.items():
        passed &= condition.admits(table[name])
    return passed


def checked_passing(table: pd.DataFrame, filters: Filters, name: str) -> Array:
    """Which rows of the image `name` pass. The table has its columns' plain names, not titles."""
    if table.empty or not filters:
        return np.ones(len(table), bool)
    shown = titled(table)
    if lacking := [title for title in filters if title not in shown]:
        raise MissingColumnError(
            f"'{name}' has no column '{lacking[0]}' to filter by, so the export was stopped. Clear "
            "the filters, or give all images the same channels and a pixel size."
        )
    return passing(shown, filters)


def described(filters: Filters) -> str:
    return "; ".join(f"{name} {condition}" for name, condition in filters.items())


def histogram(column: Any, passed: Array) -> Histogram:
    if column.dtype.kind not in "iuf":
        codes, names = pd.factorize(column, sort=True, use_na_sentinel=False)
        counts = (np.bincount(part, minlength=len(names)) for part in (codes, codes[passed]))
        return Histogram(next(counts), next(counts), None, tuple(names.tolist()))
    values = column.to_numpy(float, na_value=np.nan)
    finite = np.isfinite(values)
    edges = _edges(values[finite], whole=column.dtype.kind != "f")
    counts = (np.histogram(values[part], edges)[0] for part in (finite, finite & passed))
    return Histogram(next(counts), next(counts), edges)


def _edges(values: Array, *, whole: bool) -> Array:
    """The bins' edges. Bins of whole numbers have a whole width, or the bars would make a comb."""
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    bins = int(np.clip(2 * math.sqrt(len(values)), _FEWEST_BINS, _MOST_BINS))
    if whole:
        width = math.ceil((high - low + 1) / bins)
        return np.arange(low, high + width + 1, width) - 0.5
    margin = (abs(low) / 10 or 0.5) if math.isclose(low, high) else 0
    return np.linspace(low - margin, high + margin, bins + 1)


def titled(table: pd.DataFrame) -> pd.DataFrame:
    """The table as it is shown and filtered, with units in titles such as "area (µm²)"."""
    unit = table["unit"].iloc[0] if len(table) else ""
    first = [name for start in _FIRST for name in table if name.startswith(start)]
    shown = table[[name for name in dict.fromkeys([*first, *table]) if name not in _SHARED]]
    titles = {name: title_of(name, unit) for name in shown if unit}
    if unit and VOLUME_UNIT in table:
        volumes = (name for name in shown if _quantity(name) == "volume")
        titles |= {name: f"{name} ({table[VOLUME_UNIT].iloc[0]})" for name in volumes}
    return shown.rename(columns=titles)


def title_of(column: str, unit: str) -> str:
    """A column's title in a table of this unit, such as "area (µm²)"."""
    return f"{column} ({own})" if (own := unit_of(_quantity(column), unit)) else column


def unit_in(title: str) -> str | None:
    """The unit in a title, such as "micrometer" for "area (µm²)"."""
    name = title.rpartition(" (")[0]
    titles = {title_of(name, one): one for one in LENGTHS}
    litres = {f"{name} ({one})": one for one in LITRES if _quantity(name) == "volume"}
    return (titles | litres).get(title)


def _quantity(column: str) -> str:
    """What a column measures. That is "area" also for a child's, such as `foci_mean_area`."""
    return size[1] if (size := CHILD_SIZE.fullmatch(column)) else column
