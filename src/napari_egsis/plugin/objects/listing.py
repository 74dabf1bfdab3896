"""The rows of a table that pass the filters, in the order that the user chose."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.workflows.caveats import warning
from napari_egsis.workflows.exports.filters import Filters, described, passing
from napari_egsis.workflows.exports.measurement import Measurement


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


def summary(measurement: Measurement, listing: ShownTable, caveats: Sequence[str]) -> str:
    """The status line: the number of objects, the filters, the pixel size and any caveats."""
    count, grid = len(listing.table), measurement.grid
    geometry = measurement.image.sampled(grid)
    apart = [f"{name}s" for name in ("frame", "plane") if name in listing.table]
    said = f"{len(listing.rows):,} of " * bool(listing.applied) + f"{count:,}"
    said += f" object{'s' * (count != 1)}"
    said += f" over all {' and '.join(apart)}" * bool(apart and not caveats)
    ids = listing.table["id"].iloc[listing.rows].nunique() if apart else len(listing.rows)
    said += f", with {ids:,} id{'s' * (ids != 1)}" * (ids < len(listing.rows))
    said += " in this region" * (
        grid.window != tuple((0, n) for n in measurement.image.shapes[grid.level])
    )
    said += f": {described(listing.applied)}" * bool(listing.applied)
    if geometry.unit or set(geometry.spacing) != {1}:
        said += f". A pixel is {geometry.pixel_size()}" + ", of no known unit" * (not geometry.unit)
    else:
        said += ". Sizes are in pixels"
    if "Z" in geometry.names and not geometry["Z"].step and measurement.stack == "volume":
        said += ", and slices are taken to lie a pixel apart"
    idle = {name: one for name, one in listing.filters.items() if name not in listing.applied}
    said += f". There is no column here for {described(idle)}" * bool(idle and count)
    return f"{warning(caveats)} {said}. {measurement.remark}".strip()
