"""The rows of a table that pass the filters, in the order that the user chose."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.measuring.conditions import Filters
from napari_egsis.workflows.exports.filters import passing


@dataclass(frozen=True, eq=False)
class ShownTable:
    """A filtered and sorted table. A row is an index in the table, and a position one on screen."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    filters: Filters = field(default_factory=dict)
    sorted_by: str | None = None
    descending: bool = False

    @property
    def applied(self) -> Filters:
        """The filters whose column this table has. Others come from another image."""
        return {name: one for name, one in self.filters.items() if name in self.table}

    @cached_property
    def passed(self) -> Array:
        return passing(self.table, self.applied)

    @cached_property
    def rows(self) -> Array:
        """The row at each position. Ties keep their order, and missing values come last."""
        rows = np.flatnonzero(self.passed)
        if self.sorted_by not in self.table:
            return rows
        column = self.table[self.sorted_by].iloc[rows].set_axis(rows)
        return column.sort_values(ascending=not self.descending, kind="stable").index.to_numpy()

    @property
    def left_out(self) -> int:
        return len(self.table) - len(self.rows)

    def position(self, row: int | None) -> int | None:
        return next(iter(np.flatnonzero(self.rows == row).tolist()), None)
