"""The related sets of one image: their finished tables, and which of their objects count."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.core.words import counted
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.workflows.analysis import relatives
from napari_egsis.workflows.analysis.tables import SetTables
from napari_egsis.workflows.exports.masks import mask_of
from napari_egsis.workflows.exports.measurement import Measurement


class Family(SetTables):
    def measurement(self, name: str) -> Measurement:
        """A set's measurement, whose table and classes are the analysed ones."""

        def table(tick: TileCallback, unit: str | None) -> pd.DataFrame:
            self.tick = tick
            return self.table(name, unit)

        def class_names() -> dict[int, str]:
            return dict(self.classes(name)["class"].to_dict())

        def labels() -> Any:
            every = own.labels()
            if not (self.analysis.follows_parent(name) and self.strays(name).any()):
                return every
            return every * mask_of(own, self.table(name), every)

        own = self._own(name).measurement
        own = replace(own, strays=partial(self.stray_rows, name))
        return replace(own, analysed=table, class_names=class_names, labels=labels)

    def table(self, name: str, unit: str | None = None) -> pd.DataFrame:
        """A set's rows, without the `strays`. Its own filters are left to the caller."""
        table, strays = self._related(name, unit), self.strays(name, unit)
        return table[~strays].reset_index(drop=True) if strays.any() else table

    def stray_rows(self, name: str, unit: str | None = None) -> pd.DataFrame:
        """The rows that `table` lacks."""
        strays = self.strays(name, unit)
        return self._related(name, unit)[strays] if strays.any() else pd.DataFrame()

    def notes(self, name: str) -> list[str]:
        """What a reader of the set's table should know."""
        absent = [one for one in self.analysis.neighbours(name) if not self._member(one)]
        said = "The set '{}' has no result here, so its columns are missing."
        strays = int(self.strays(name).sum())
        return (
            self.analysis.notes(name)
            + list(map(said.format, absent))
            + [on_strays(strays)] * bool(strays)
        )

    def strays(self, name: str, unit: str | None = None) -> Array:
        """Which rows lie outside where objects are sought, or depend on a parent that is left out.

        No run removes an object that the user has corrected, so those can lie anywhere.
        """
        return self._once(("strays", name), lambda: self._strays(name, self._plain(name, unit)))

    def _strays(self, name: str, table: pd.DataFrame) -> Array:
        strays, parent = self._outside(name, table), self._parent(name)
        if parent and self.analysis.follows_parent(name) and self.analysis.leaves_out(parent):
            rows = relatives.parent_rows(
                self._plain(parent, None), table, self._parent_ids(name, table)
            )
            strays |= np.append(~self._counted(parent), False)[rows]
        return strays

    def searched(self, name: str) -> float | None:
        """The full-resolution pixels of all frames, if objects were sought only inside others."""
        inside, parent = self.analysis.inside(name), self._parent(name)
        if inside is None or not parent:
            return None
        own = self._own(parent).measurement
        leaves_out = self.analysis.leaves_out(parent)
        table = (
            self._plain(parent, None)[self._counted(parent)] if leaves_out else own.sizes(self.tick)
        )
        factors = (own.length(axis) / own.length(axis, own.grid.level) for axis in "ZYX")
        return float(
            table["pixels"][table["id"].isin(self._areas(name))].sum() * math.prod(factors)
        )

    def _counted(self, name: str) -> Array:
        """Which rows are in the set's table and pass its filters."""
        passed = ~self.strays(name)
        for title, condition in self.analysis.definitions.of(name).filters:
            passed &= condition.admits(self._column(name, title, self._related, "a filter"))
        return passed


def on_strays(count: int) -> str:
    return (
        f"The table lacks {counted(count, 'object')}, outside the area that is searched or with a "
        "parent that is left out."
    )
