"""Conditions on a table's columns."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError

CHILD_SIZE = re.compile(r"(?!.*intensity_).+_(area|volume)")
"""The names of the columns that hold a size of a set's children."""


@dataclass(frozen=True)
class Range:
    """A range that includes both its limits. A missing value lies in no range."""

    low: float = -math.inf
    high: float = math.inf

    def __post_init__(self) -> None:
        if not self.low <= self.high:
            raise InputError(f"No value lies from {self.low:g} to {self.high:g}. Swap the limits.")

    def __bool__(self) -> bool:
        return self != Range()

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"≥ {self.low:.10g}"
        return f"{'≤' if self.low == -math.inf else f'{self.low:.10g} to'} {self.high:.10g}"

    def admits(self, column: Any) -> Array:
        values = column.to_numpy(float, na_value=np.nan)
        return (self.low <= values) & (values <= self.high)


@dataclass(frozen=True)
class Exclusion:
    """The values to leave out of a column of names, or of yes and no."""

    values: frozenset[Any] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.values)

    def __str__(self) -> str:
        return "≠ " + ", ".join(sorted(map(category_text, self.values)))

    def admits(self, column: Any) -> Array:
        return ~column.isin(self.values).to_numpy()


Filter = Range | Exclusion
Filters = Mapping[str, Filter]
"""Filters by the column's title, which includes its unit. A row must pass them all."""


def category_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return str(value) or "(none)"
