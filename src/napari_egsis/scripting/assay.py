"""The part of a project that goes from objects to an assay's answer."""

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from napari_egsis.engine.progress import silent
from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import read_plate_map
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.columns import unit_name
from napari_egsis.measuring.conditions import Exclusion, Range
from napari_egsis.measuring.units import table_unit
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Document
from napari_egsis.project.edits import definitions
from napari_egsis.project.edits import options as edits
from napari_egsis.project.edits.setup import with_job
from napari_egsis.project.options import ANY_CLASS, Ratio, SetOptions
from napari_egsis.workflows.exports.filters import title_of
from napari_egsis.workflows.exports.formats import TABLE, TRACKS, ExportFormat
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner

if TYPE_CHECKING:
    import pandas as pd

    from napari_egsis.measuring.summaries import Summaries


class Assay(ABC):
    """A column may have its unit, as in "area (µm²)". Otherwise it is in the first image's."""

    _own: Document
    _runner: StepRunner

    def grow(
        self, name: str, nuclei: str, *, distance: float | None = None, ring: bool = False
    ) -> None:
        """Make the set `name` of a cell around each object of the set `nuclei`, under its id.

        The cells follow the image and any strokes in their set, or else grow by a `distance` in
        pixels. With `ring`, the nuclei are left out, which gives a ring or the cytoplasm.
        """
        parent = self._set(nuclei)
        self._derive(
            name, "grow", parent=parent, distance=float(distance or 0), without=parent * bool(ring)
        )

    def subtract(self, name: str, cells: str, nuclei: str) -> None:
        """Make the set `name` of the objects of the set `cells`, without the pixels of `nuclei`."""
        self._derive(name, "subtract", parent=self._set(cells), without=self._set(nuclei))

    def find_spots(self, name: str, *, sensitivity: float = 0.0) -> None:
        """Make the set `name` of the spots that are like those you then dab in it.

        A `sensitivity` of up to 1 also finds fainter ones, and one down to -1 only clearer ones.
        """
        self._derive(name, "spots", sensitivity=float(sensitivity))

    def relate(
        self, children: str, parents: str | None, *, inside: bool | int | str = False
    ) -> None:
        """Give each object of one set its parent, and each parent its children's count and means.

        The parents may be objects or regions. With `inside`, children are sought only within
        them, or only within those of that class. None for `parents` undoes the relation.
        """
        label = (
            None
            if inside is False
            else ANY_CLASS
            if inside is True
            else definitions.class_id(self._own, inside)
        )
        parent = "" if parents is None else self._set(parents)
        edits.set_options(self._own, self._set(children), parent=parent, inside=label)

    def use_phenotypes(
        self, set: str | None = None, *, on: bool = True, dinov2: bool = False
    ) -> None:
        """Classify all of a set's objects like those whose class `Objects.set_class` has set."""
        edits.set_options(self._own, self._set(set), phenotypes=bool(on), dinov2=bool(dinov2))

    def set_threshold(
        self,
        label: int | str,
        column: str,
        *,
        low: float = -math.inf,
        high: float = math.inf,
        set: str | None = None,
    ) -> None:
        """Give a class to the objects whose value in a column lies from `low` to `high`.

        An object must meet all the thresholds of a class. Without limits, this one is removed.
        """
        class_id, limits = definitions.class_id(self._own, label), Range(float(low), float(high))
        edits.set_threshold(self._own, self._set(set), class_id, self._title(column), limits)

    def set_ratio(
        self,
        name: str,
        numerator: str | None,
        denominator: str | None = None,
        *,
        set: str | None = None,
    ) -> None:
        """Add the column `name`, which is the ratio of two others. None removes it."""
        if numerator is None:
            edits.remove_ratio(self._own, self._set(set), name)
        elif denominator is None:
            raise InputError("A ratio needs two columns. Give the denominator too.")
        else:
            edits.set_ratio(
                self._own,
                self._set(set),
                Ratio(name, self._title(numerator), self._title(denominator)),
            )

    def set_filter(
        self,
        column: str,
        *,
        low: float = -math.inf,
        high: float = math.inf,
        exclude: Iterable[str | bool] | str = (),
        set: str | None = None,
    ) -> None:
        """Keep only the rows whose value lies from `low` to `high`, or is not in `exclude`.

        It holds for tables, summaries and exports. Without limits, the column's filter is removed.
        """
        excluded = Exclusion(frozenset([exclude] if isinstance(exclude, str | bool) else exclude))
        if excluded and Range(low, high):
            raise InputError("Give either limits or values to exclude, and not both.")
        old = dict(self._own.definitions.of(name := self._set(set)).filters)
        edits.set_filters(
            self._own, name, old | {self._title(column): excluded or Range(float(low), float(high))}
        )

    def use_plate_map(self, path: str | os.PathLike[str] | None) -> None:
        """Join a CSV or xlsx file's treatments and doses to the wells. None removes the map."""
        definitions.use_plate_map(self._own, None if path is None else read_plate_map(Path(path)))

    def table(self, set: str | None = None, *, unit: str | None = None) -> "pd.DataFrame":
        """The table that `apply_to_all` writes: a row per object or region of all the images."""
        with TemporaryDirectory() as folder:
            self._export(path := Path(folder, "table.csv"), TABLE, set, unit)
            return read_csv(path)

    def save_table(
        self, path: str | os.PathLike[str], set: str | None = None, *, unit: str | None = None
    ) -> None:
        """Write that table as CSV, without the label files."""
        self._export(Path(path), TABLE, set, unit)

    def tracks(self, set: str | None = None, *, unit: str | None = None) -> "pd.DataFrame":
        """A row per track of all the time-lapses, with its lineage, times, speed and mean size.

        `time_unit` says whether times are in seconds or in frames. A track is listed if one of its
        detections passes the filters, and is measured on all of them.
        """
        with TemporaryDirectory() as folder:
            return read_csv(self._export(Path(folder, "table.tracks.csv"), TRACKS, set, unit))

    def summaries(self, set: str | None = None, *, unit: str | None = None) -> "Summaries":
        """The tables `objects`, `images`, `wells` and `classes` of a set. Notes are warnings."""
        from napari_egsis.workflows.summarising import summarise_set  # It is slow to load.

        options = TableOptions(unit=table_unit(unit))
        found = summarise_set(self._own.snapshot(), self._set(set), self._runner, options, silent)
        for note in found.notes:
            warnings.warn(note, stacklevel=2)
        return found

    def _title(self, column: str) -> str:
        """A column with the unit of the project's first image, which then holds for all images."""
        first = next(iter(self._own.annotations), None) or self._first(None)
        return title_of(column, unit_name(first.image.geometry().uniform()))

    def _derive(self, name: str, job: str, **options: Any) -> None:
        """Add a set with a shared job, or give an existing set that job."""
        if name not in self._own.definitions.sets:
            definitions.add_set(self._own, name, self._first(None), job, SetOptions(**options))
            return
        new = self._own.definitions.with_options(
            name, replace(self._own.definitions.of(name), **options)
        )
        edits.check_options(new)
        if new.of(name).parent != self._own.definitions.of(name).parent:
            edits.check_reparenting(self._own, name)
        self._first(name)
        changes = {one.id: with_job(one, job) for one in self._own.snapshot().in_set(name)}
        self._own.change(f"a change of the set '{name}'", changes, new)

    @abstractmethod
    def _export(self, path: Path, kind: ExportFormat, set: str | None, unit: str | None) -> Path:
        """Write one set of all the images, and return the file or the folder."""

    @abstractmethod
    def _set(self, name: str | None) -> str:
        """The name of a set that the project has."""

    @abstractmethod
    def _first(self, name: str | None) -> Annotation:
        """A set's annotation on the project's first image."""
