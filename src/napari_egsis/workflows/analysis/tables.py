"""The tables of the related sets of one image, each worked out when it is first needed.

A table grows in stages: the set's own measurements, its children's columns, its ratios, its
classes, and its parent. A stage looks only at those before it, so nothing depends on itself.
"""

from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.units import LENGTHS
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.ratios import ratio
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.project.options import ANY_CLASS
from napari_egsis.workflows.analysis import relatives
from napari_egsis.workflows.analysis.phenotypes import Described, FeatureSpace
from napari_egsis.workflows.analysis.plan import Analysis
from napari_egsis.workflows.exports.filters import titled, unit_in
from napari_egsis.workflows.exports.measurement import Measurement

_T = TypeVar("_T")
_LATER = ("class", "probability", "parent", "parent_class")
_Stage = Callable[[str, str | None], pd.DataFrame]


class Member(NamedTuple):
    """One set on the image."""

    measurement: Measurement
    table: Callable[[TileCallback, str | None], pd.DataFrame]
    """Gives its plain table in a unit."""
    describe: Callable[[FeatureSpace, TileCallback], list[Described]]


class SetTables:
    def __init__(self, analysis: Analysis, member: Callable[[str], Member | None]) -> None:
        """`member` gives a set by its name, or None if the image has no result in it."""
        self.analysis, self._find = analysis, member
        self.tick: TileCallback = lambda: None
        self._known: dict[tuple[str | None, ...], Any] = {}

    def _areas(self, name: str) -> list[int]:
        """The ids of the parents that a set's objects are sought in."""
        wanted = self.analysis.class_names.get(self.analysis.inside(name) or ANY_CLASS)
        names = self._own(self._parent(name)).measurement.class_names()
        return [number for number, own in names.items() if wanted in (None, own)]

    def _outside(self, name: str, table: pd.DataFrame) -> Array:
        if self.analysis.inside(name) is None or not self._parent(name):
            return np.zeros(len(table), bool)
        return ~np.isin(self._parent_ids(name, table), self._areas(name))

    def _parent(self, name: str) -> str:
        """The parent set, if the image has it. Regions belong to nothing."""
        parent = self.analysis.definitions.of(name).parent
        related = parent and self._member(parent) and not self._own(name).measurement.regions
        return parent if related else ""

    def _related(self, name: str, unit: str | None) -> pd.DataFrame:
        table = self._classified(name, unit)
        if not (parent := self._parent(name)):
            return table
        ids = self._parent_ids(name, table)
        classes = self.classes(parent)["class"].reindex(ids).fillna("").to_numpy(object)
        return _inserted(table, {"parent": ids, "parent_class": classes}, "unit")

    def classes(self, name: str) -> pd.DataFrame:
        """The `class` of each id, and its `probability` if the set has phenotypes.

        A class that the user has set goes before a threshold, and that before the phenotype.
        """
        return self._once(("classes", name), partial(self._classes, name))

    def _classes(self, name: str) -> pd.DataFrame:
        own, names = self._own(name), self.analysis.class_names
        given = pd.Series(own.measurement.class_names(), dtype=object)
        found = pd.DataFrame({"class": given})
        if own.measurement.regions:
            return found
        if phenotypes := self.analysis.phenotypes.get(name):
            shares = phenotypes.of(own.describe(phenotypes.space, self.tick))
            classes = np.array([names[label] for label in shares.columns], object)
            best = classes[shares.to_numpy().argmax(axis=1)]
            found = pd.DataFrame({"class": best, "probability": shares.max(axis=1)}, shares.index)
        examples = found.index.intersection(list(own.measurement.examples))
        settled = [(ids, names[label]) for label, ids in self._by_thresholds(name).items()]
        for ids, decided in (*settled, (examples, given[examples])):
            found.loc[found.index.intersection(ids), "class"] = decided
            if phenotypes:
                found.loc[ids, "probability"] = 1.0
        return found

    def _by_thresholds(self, name: str) -> dict[int, pd.Index]:
        """The ids that meet all the thresholds of each class. A track is judged by its median."""
        found: dict[int, pd.Index] = {}
        for one in self.analysis.definitions.of(name).thresholds:
            values = self._column(name, one.column, self._with_ratios, "a threshold").astype(float)
            medians = values.groupby(self._plain(name, None)["id"].to_numpy()).median()
            met = medians.index[one.limits.admits(medians)]
            found[one.class_id] = met.intersection(found.get(one.class_id, met))
        return found

    def _plain(self, name: str, unit: str | None) -> pd.DataFrame:
        return self._once(("plain", name, unit), lambda: self._own(name).table(self.tick, unit))

    def _with_children(self, name: str, unit: str | None) -> pd.DataFrame:
        def make() -> pd.DataFrame:
            table, columns = self._plain(name, unit), dict[str, Array]()
            for child in filter(self._member, self.analysis.definitions.children(name)):
                if not self._own(child).measurement.regions:
                    columns |= self._child_columns(name, child, table, unit)
                    self._forget_tables(child)
            return _joined(table, columns, name)

        return self._once(("children", name, unit), make)

    def _child_columns(
        self, name: str, child: str, table: pd.DataFrame, unit: str | None
    ) -> dict[str, Array]:
        """Parents beyond the part of the image that the children are from get empty cells."""
        own, analysis = next(iter(table["unit"]), None), self.analysis
        unit = own if unit is None and own in LENGTHS and own != self._unit(child) else unit
        children = self._classified(child, unit)
        rows = relatives.parent_rows(table, children, self._parent_ids(child, children))
        rows[self._outside(child, children)] = -1
        for title, condition in analysis.definitions.of(child).filters:
            if title not in ("parent", "parent_class"):
                values = self._column(child, title, self._classified, "a filter")
                rows[~condition.admits(values)] = -1
        further = children.columns.difference([*self._plain(child, unit), "class", "probability"])
        known = dict.fromkeys([*analysis.classes_of(child).values(), *children["class"].unique()])
        classes = None if child in analysis.same_ids else list(known)
        columns = relatives.child_columns(child, table, children, rows, further, classes)
        searched = relatives.is_searched(table, *(self._own(x).measurement for x in (name, child)))
        if searched.all():
            return columns
        return {title: np.where(searched, own, np.nan) for title, own in columns.items()}

    def _with_ratios(self, name: str, unit: str | None) -> pd.DataFrame:
        ratios = self._once(("ratios", name), partial(self._ratios, name))
        return _joined(self._with_children(name, unit), ratios, name)

    def _ratios(self, name: str) -> dict[str, Array]:
        """A ratio is empty on an image that lacks a set whose column it needs."""
        found: dict[str, Array] = {}
        children = self.analysis.definitions.children(name)
        absent = tuple(f"{one}_" for one in children if not self._member(one))

        def values(title: str) -> Array:
            if title in found:
                return found[title]
            if title.startswith(absent):
                return np.full(len(self._plain(name, None)), np.nan)
            column = self._column(name, title, self._with_children, "a ratio")
            return column.to_numpy(float, na_value=np.nan)

        for one in self.analysis.definitions.of(name).ratios:
            found[one.name] = ratio(values(one.numerator), values(one.denominator))
        return found

    def _classified(self, name: str, unit: str | None) -> pd.DataFrame:
        table = self._with_ratios(name, unit).drop(columns="class", errors="ignore")
        classes = self.classes(name).reindex(table["id"]).fillna({"class": ""})
        return _inserted(table, {one: classes[one].to_numpy() for one in classes}, "unit")

    def _column(self, name: str, title: str, stage: _Stage, use: str) -> pd.Series:
        """A column by its title, in the title's unit."""
        if self._plain(name, None).empty:
            return pd.Series([], dtype=float)
        named = unit_in(title) or (
            PIXEL if title.endswith(("(pixel)", "(pixel²)", "(pixel³)")) else None
        )
        unit = None if named == self._unit(name) else named
        for make in (self._plain, stage) if title != "class" else (stage,):
            table = titled(make(name, unit))
            if title in table and (use == "a filter" or table[title].dtype.kind in "biuf"):
                return table[title]
        close = get_close_matches(title, list(titled(stage(name, None)).select_dtypes("number")))
        raise InputError(
            f"The set '{name}' has {use} on '{title}', and '{self._own(name).measurement.name}' "
            "has no such column of numbers. Check the image's channels and pixel size, or remove "
            "that in the table." + f" It has {', '.join(close)}." * bool(close)
        )

    def _parent_ids(self, name: str, table: pd.DataFrame) -> Array:
        def make() -> Array:
            own, parent = (self._own(one).measurement for one in (name, self._parent(name)))
            if name not in self.analysis.same_ids:
                return relatives.parents_by_overlap(table, own, parent, self.tick)
            known = {n: row.parent for n, row in own.rows().items()}  # Imported ones have none.
            ids = table["id"].map(known) if known else table["id"]
            return np.where(ids.isin(list(parent.class_names())), ids, 0).astype(np.int64)

        return self._once(("parents", name), make)

    def _unit(self, name: str) -> str | None:
        return next(iter(self._plain(name, None)["unit"]), None)

    def _member(self, name: str) -> Member | None:
        return self._once(("member", name), partial(self._find, name))

    def _own(self, name: str) -> Member:
        member = self._member(name)
        assert member
        return member

    def _forget_tables(self, name: str) -> None:
        """Let go of a child's tables, so that those of a slide are never all in memory."""
        for key in [x for x in self._known if x[:2] in (("plain", name), ("children", name))]:
            del self._known[key]

    def _once(self, key: tuple[str | None, ...], make: Callable[[], _T]) -> _T:
        if key not in self._known:
            self._known[key] = make()
        found: _T = self._known[key]
        return found


def _joined(table: pd.DataFrame, columns: dict[str, Array], name: str) -> pd.DataFrame:
    """The table with further columns, which come before those of the pixels and the box."""
    if clash := next((one for one in columns if one in table or one in _LATER), None):
        raise InputError(f"The set '{name}' would have two columns '{clash}'. Rename one.")
    return _inserted(table, columns, "pixels")


def _inserted(table: pd.DataFrame, columns: dict[str, Array], before: str) -> pd.DataFrame:
    place, new = list(table).index(before), pd.DataFrame(columns, table.index, copy=False)
    return pd.concat([table.iloc[:, :place], new, table.iloc[:, place:]], axis=1)
