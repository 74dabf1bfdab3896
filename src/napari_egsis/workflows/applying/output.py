"""What every kind of task has: one result in a file, which can be measured and reported."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from napari_egsis.batch.resuming import is_other_kind
from napari_egsis.io.access import reading
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, lazily
from napari_egsis.workflows.analysis.family import Family
from napari_egsis.workflows.analysis.phenotypes import describe_objects
from napari_egsis.workflows.analysis.plan import Analysis
from napari_egsis.workflows.analysis.tables import Member
from napari_egsis.workflows.applying.classes import KEY, classes_of, names_in
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.predecessors import (
    add_predecessors,
    predecessors_in,
)
from napari_egsis.workflows.exports.repeats import Key


class Extent(NamedTuple):
    """How much of an image was searched."""

    geometry: Geometry
    """At full resolution."""
    pixels: float
    """In one frame, at full resolution."""
    frames: int
    first_frame: int = 0


@dataclass(frozen=True)
class Relatives:
    """What a set's table needs beyond its own result."""

    analysis: Analysis
    set_name: str
    others: Mapping[str, "Output"]
    """The results of the related sets on the same image."""
    changed: frozenset[str]
    """The sets whose files the user has edited."""


@dataclass(frozen=True)
class Output(ABC):
    name: str
    output: Path
    objects: bool
    """Whether the result has an id for each object, and not for each class."""
    repeats: Collection[Key] = field(default=(), kw_only=True)
    """The objects that another region of the image gives to tables and exports."""
    relatives: Relatives | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def paths(self) -> list[Path]:
        """The image's files, if it has any."""

    @property
    @abstractmethod
    def classes(self) -> dict[int, str]:
        """The name of each class by id, with the background first."""

    @property
    @abstractmethod
    def origin(self) -> dict[str, Any]:
        """Record entries that say which image the result is of, and if strokes corrected it."""

    @property
    @abstractmethod
    def proofread(self) -> str:
        """A checksum of the user's changes to the objects, which is empty without any."""

    @property
    @abstractmethod
    def place(self) -> Place:
        """The image's well and site."""

    @abstractmethod
    def open(self) -> Source:
        """The image."""

    @abstractmethod
    def measure(self, result: Source, image: Source, unit: str | None) -> pd.DataFrame:
        """The table of the objects in `result`, whose classes the caller fills in."""

    @abstractmethod
    def content(self, image: Source) -> tuple[str, bool]:
        """A checksum that a copy of the image's files shares, and whether those are links."""

    @abstractmethod
    def exported(self, *, changed: bool) -> Measurement:
        """The result with its image. `changed` says that the user has edited the result's file."""

    @property
    def has_rows(self) -> bool:
        """Whether the result is of objects or regions, so that tables and exports cover it."""
        return True

    @property
    def is_local(self) -> bool:
        """Whether the task holds a project's pixels, so that it cannot go to a worker."""
        return any(
            one.is_local for one in (self.relatives.others.values() if self.relatives else ())
        )

    def table(self, image: Source, unit: str | None = None) -> pd.DataFrame:
        """Measure the objects that the result's file holds now, without their relatives."""
        result = self.result()
        with reading(self.output, "objects"):
            table = self.measure(result, image, unit)
            add_predecessors(table, predecessors_in(result.record))
        if self.objects:
            table["class"] = classes_of(table["id"].to_numpy(), result.record, self.object_classes)
        if warning := result.record.get("warning"):
            table["warning"] = warning
        return table

    def analysed_table(
        self, image: Source, unit: str | None
    ) -> tuple[pd.DataFrame, Extent, pd.DataFrame]:
        """The analysed table with its `repeats`, what was searched, and the rows that strayed."""
        extent = self.extent(image)
        if not self.relatives:
            return replace(self, repeats=()).table(image, unit), extent, pd.DataFrame()
        family, name = self._family(self.relatives), self.relatives.set_name
        table, pixels = family.table(name, unit), family.searched(name)
        extent = extent if pixels is None else extent._replace(pixels=pixels / extent.frames)
        return table, extent, family.stray_rows(name, unit)

    def predecessors(self) -> Mapping[int, int]:
        """The mother of each track, as the written result records it."""
        return predecessors_in(self.result().record)

    def analysed(self, *, changed: bool) -> Measurement:
        """The result for an export, with the classes and columns of its analysis."""
        if self.relatives:
            return self._family(self.relatives).measurement(self.relatives.set_name)
        return self.exported(changed=changed)

    def extent(self, image: Source) -> Extent:
        space = image.without_channels().arranged()
        return Extent(
            space.geometry, math.prod(space.shape) // space.length("T"), space.length("T")
        )

    def _family(self, relatives: Relatives) -> Family:
        tasks = {**relatives.others, relatives.set_name: replace(self, relatives=None, repeats=())}

        def member(name: str) -> Member | None:
            if name not in tasks:
                return None
            task = tasks[name].borrowed()
            with lazily():  # Most members are read once, or not at all.
                own = task.exported(changed=name in relatives.changed)
            return Member(
                own, lambda _, unit: task.table(task.open(), unit), partial(describe_objects, own)
            )

        return Family(relatives.analysis, member)

    def borrowed(self) -> Self:
        """The same task, which lets go of any pixels that it reads when it is dropped."""
        return self

    def result(self) -> Source:
        return open_source(self.output, None, "a result")

    def with_result(self, measurement: Measurement, *, changed: bool) -> Measurement:
        """The measurement with the labels and the classes that the result's file holds now."""
        result, grid = self.result(), measurement.grid
        image = replace(measurement.image, channels=()).source(grid)
        labels = image.labelled(result.without_channels().arranged().levels[0]).levels[0]

        def class_names() -> dict[int, str]:
            if not changed:
                return names_in(result.record[KEY])
            ids = np.setdiff1d(np.asarray(np.unique(labels)), np.zeros(1, labels.dtype))
            names = classes_of(ids, result.record, self.object_classes)
            return dict(zip(ids.tolist(), names, strict=True))

        return replace(
            measurement,
            labels=lambda: labels.reshape(grid.shape),
            class_names=class_names if self.objects else measurement.class_names,
            predecessors=partial(predecessors_in, result.record),
            annotation=None,
        )

    @property
    def object_classes(self) -> list[str]:
        return list(self.classes.values())[1:]

    def is_other(self, earlier: dict[str, Any]) -> bool:
        """Whether a result is of another image or kind, or has corrections that this one lacks."""
        own = self.origin
        lost = bool(earlier.get("corrected")) and not own["corrected"]
        lost |= bool(earlier.get("proofread")) and not self.proofread
        other = is_other_kind(earlier, objects=self.objects)
        return lost or other or earlier.get("origin") != own["origin"]
