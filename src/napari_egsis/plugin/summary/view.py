"""What the user has chosen to see of the summaries, and the table or plot that this gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from napari_egsis.measuring.plots.courses import time_plot
from napari_egsis.measuring.plots.plate import heat_map
from napari_egsis.measuring.plots.plot import Look, Plot
from napari_egsis.measuring.plots.points import box_plot, scatter_plot
from napari_egsis.measuring.plots.report import own_measurements, readouts
from napari_egsis.measuring.pooling import measurements_of
from napari_egsis.measuring.summaries import Summaries
from napari_egsis.measuring.tracks import SECOND, TIMED

PLATE, BOXES, SCATTER, TABLE, NOTES = "Plate", "Box plot", "Scatter plot", "Table", "Notes"
OVER_TIME = "Over time"
CHOICES = ("kind", "rows", "value", "against", "group", "frame")
ALL_FRAMES, NO_GROUP = "all", "(none)"
_GROUPS = ("well", "image", "class", "parent_class", "site", "frame", "plane", "touches_border")
_OF_TRACKS = ("generation", "divides")
_PLACE = "^(image|plane|id|frame|pixels|bbox_.*)$"
_ON_LINES = ("image", "plane", "id", "predecessor", "time_seconds")


@dataclass(frozen=True, eq=False)
class View:
    """Each of `CHOICES` is what the user picked if that is on offer, and else the first offer."""

    summaries: Summaries
    picked: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        """One of the choices, or None if it does not apply."""
        offers, picked = self.offers(name), self.picked.get(self._key(name))
        return picked if picked in offers else next(iter(offers), None)

    def choosing(self, name: str, value: Any) -> "View":
        return replace(self, picked={**self.picked, self._key(name): value})

    def offers(self, name: str) -> list[Any]:
        summaries = self.summaries
        plate = len(summaries.wells) > 0
        if name == "kind":
            several = summaries.images["image"].nunique() > 1
            kinds = [PLATE] * plate + [TABLE, BOXES, SCATTER]
            kinds += [OVER_TIME] * ("frame" in summaries.images)
            return [*(kinds if several else dict.fromkeys([TABLE, *kinds])), NOTES]
        kind, pooled = self["kind"], ["wells"] * plate + ["images", "classes"]
        if name == "rows":
            tracks = ["tracks"] * (len(summaries.tracks) > 0 and kind != OVER_TIME)
            own = {PLATE: ["wells"], TABLE: pooled + tracks, NOTES: []}
            objects = ["objects"] * (kind != OVER_TIME or "frame" in summaries.objects)
            return own.get(kind, [*objects, *tracks, *pooled])
        if kind in (TABLE, NOTES):
            return []
        if name == "value":
            return [*self._numbers, *(summaries.map_columns if kind == PLATE else ())]
        if name == "against":
            others = [one for one in self._numbers if one != self._numbers[0]]
            return [*others, *self._numbers[:1]] if kind == SCATTER else []
        if name == "group":
            return [] if kind == PLATE else self._groups(kind)
        if "frame" not in self._whole or kind == OVER_TIME:
            return []
        frames = list(range(summaries.images["frame"].max() + 1))
        over_time = {self["against"], self["group"]} & {"frame", "time_seconds"}
        return [ALL_FRAMES] if over_time else frames + [ALL_FRAMES] * (kind != PLATE)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The rows that are shown. Of the objects, these have only the plotted columns."""
        table = self._whole
        if self["rows"] == "objects":
            wanted = [self["value"], self["against"], self["group"], "frame"]
            wanted += _ON_LINES * (self["kind"] == OVER_TIME)
            table = table[[name for name in table if name in wanted]]
        return (
            table if self["frame"] in (None, ALL_FRAMES) else table[table["frame"] == self["frame"]]
        )

    def table(self) -> pd.DataFrame:
        """The `rows` with their names and main numbers first, since few columns are in sight."""
        rows, own = self.rows, self.summaries
        names = ["well", "image", "frame", "class", *own.map_columns, "count", *readouts(own)]
        if self["rows"] == "tracks":
            return rows
        first = [name for name in (*names, "share", "status") if name in rows]
        return rows[list(dict.fromkeys([*first, *rows]))]

    def whole_row(self, row: int) -> pd.DataFrame:
        """One of `rows` with all its columns. A track also gets its first frame and box."""
        found = self._whole.loc[[self.rows.index[row]]]
        if self["rows"] != "tracks":
            return found
        objects, keys = self.summaries.objects, list(found.filter(["image", "plane", "id"]))
        first = objects[objects["id"] == found["id"].iloc[0]].filter(regex=_PLACE)
        return found.merge(first, on=keys)[:1]

    @property
    def is_plot(self) -> bool:
        return self["kind"] not in (TABLE, NOTES)

    def plot(self, look: Look, selected: int | None = None) -> Plot:
        """Over time, the line of the `selected` one of `rows` stands out."""
        look, value = replace(look, unit=self.summaries.unit), self["value"]
        if len(units := set(self.rows.get("time_unit", ()))) == 1:
            look = replace(look, time_unit="s" if SECOND in units else "frame")
        group = None if self["group"] == NO_GROUP else self["group"]
        if self["kind"] == PLATE:
            plot = heat_map(self.rows, value, look)
        elif self["kind"] == OVER_TIME:
            plot = time_plot(self.rows, value, group, look, selected)
        elif self["kind"] == BOXES:
            plot = box_plot(self.rows, value, group, look)
        else:
            plot = scatter_plot(self.rows, self["against"], value, group, look)
        if self["frame"] not in (None, ALL_FRAMES):
            plot.figure.suptitle(
                f"frame {self['frame']}", x=0.01, ha="left", color=look.ink, size=8
            )
        return plot

    def _key(self, name: str) -> str:
        """Objects, tracks and the pooled tables have other columns, so each keeps its choice."""
        if name in ("value", "against"):
            return f"{name} of {self['rows']}" if self["rows"] in ("objects", "tracks") else name
        return f"{name} of {self['kind']}" if name in ("rows", "group") else name

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return getattr(self.summaries, self["rows"] or "images")

    @cached_property
    def _numbers(self) -> list[str]:
        """The columns of numbers, with the likeliest readouts first."""
        table, own = self._whole, self.summaries
        first = own_measurements(own) if self["rows"] == "objects" else readouts(own)
        if self["rows"] == "tracks":
            first = ["speed", "cell_cycle_time", "duration", "displacement", "straightness"]
        skipped = (*own.map_columns, "images", "failed_images")
        measured = [name for name in measurements_of(table) if name not in skipped]
        names = dict.fromkeys([*first, *measured, *table])
        if self["rows"] == "tracks" and table["time_unit"].nunique() > 1:  # They do not compare.
            names = {name: None for name in names if name not in TIMED}
        return [name for name in names if name in table and table[name].dtype.kind in "iuf"]

    def _groups(self, kind: str) -> list[str]:
        """The first is the plate map's first column or, for colors, the class if there are many."""
        table, own = self._whole, self.summaries
        by_class = self["rows"] == "classes" or (
            kind in (SCATTER, OVER_TIME) and own.classes["class"].nunique() > 1
        )
        names = dict.fromkeys(["class"] * by_class + [*own.map_columns, *_GROUPS, *_OF_TRACKS])
        changing = ("frame", "touches_border") * (kind == OVER_TIME)
        return [*(name for name in names if name in table and name not in changing), NO_GROUP]
