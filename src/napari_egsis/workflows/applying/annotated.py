"""Write an annotation's own result, as the window shows it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_egsis.batch.jobs import Row, noting_failure
from napari_egsis.batch.resuming import OUTDATED, check_kind, make_room
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of, pixel_checksum
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.formats.endings import write_labels
from napari_egsis.io.formats.zarr_files import discard_result
from napari_egsis.io.source.image import Source
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.classes import class_ids
from napari_egsis.project.lazy_image import Channels
from napari_egsis.workflows.applying.classes import KEY
from napari_egsis.workflows.applying.corrections import corrections_checksum
from napari_egsis.workflows.applying.output import Extent, Output
from napari_egsis.workflows.applying.sources import with_own_pixels
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.contents import as_kept, has_regions
from napari_egsis.workflows.exports.files import objects_of, result_of
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.predecessors import (
    predecessors_entry,
)
from napari_egsis.workflows.exports.repeats import is_repeat


@dataclass(frozen=True)
class AnnotatedTask(Output):
    annotation: Annotation
    """It is up to date, unless there is a `problem`."""
    project: Snapshot
    file: Task | None = None
    """What `predict` would do for the image, whose record the result has too."""
    problem: str = ""
    further: Sequence[Channels] = ()
    """More channels to measure."""
    saved: bool = True
    """Whether the result gets a file. An export reads it from the annotation instead."""

    @property
    def paths(self) -> list[Path]:
        source = self.annotation.image.pixels.file
        return Input("", source.path, parts=source.parts).files() if source else []

    @property
    def has_rows(self) -> bool:
        return self.objects or has_regions(self.annotation)

    @cached_property
    def _kept(self) -> Annotation:
        return as_kept(self.annotation)

    @property
    def classes(self) -> dict[int, str]:
        return self.project.class_names(
            class_ids(self.annotation) | self.annotation.result.labels.ids
        )

    @property
    def origin(self) -> dict[str, Any]:
        return self.file.origin if self.file else {"origin": self.annotation.id, "corrected": False}

    @property
    def proofread(self) -> str:
        return corrections_checksum([self._kept], self.classes) if self.objects else ""

    @property
    def measurement(self) -> Measurement:
        own = Measurement.of(self.annotation, self.project, self.further)
        return replace(own, name=self.name)

    @property
    def place(self) -> Place:
        return (
            self.project.folder.place_of(self.annotation.image) if self.project.folder else Place()
        )

    @property
    def is_local(self) -> bool:
        return True

    def extent(self, image: Source) -> Extent:
        own = self.measurement
        spans = {name: own.span(name)[1] - own.start(name) for name in "TZYX"}
        sides = (spans[n] * own.length(n) / own.length(n, own.grid.level) for n in "ZYX")
        return Extent(own.geometry, math.prod(sides), spans["T"], own.start("T"))

    def borrowed(self) -> Self:
        return replace(self, annotation=with_own_pixels(self.annotation))

    def result(self) -> Source:
        return super().result() if self.saved else self._result()

    def predecessors(self) -> Mapping[int, int]:
        return self.measurement.predecessors()

    def exported(self, *, changed: bool) -> Measurement:
        return self.with_result(self.measurement, changed=True) if changed else self.measurement

    def open(self) -> Source:
        return self.measurement.image.source(self.annotation.grid)

    def content(self, image: Source) -> tuple[str, bool]:
        return self.file.content(self.file.open()) if self.file else ("", False)

    def measure(self, result: Source, image: Source, unit: str | None) -> pd.DataFrame:
        labels = result.without_channels().arranged().levels[0]
        unit = unit or (self.file.model.domain.unit if self.file else None)
        table = self.measurement.measure(unit=unit, arranged=labels)
        if "class" not in table:
            table.insert(list(table).index("id") + 1, "class", "")
        return table[~is_repeat(table, self.repeats)]

    def write(self) -> Row:
        row: Row = {"case": self.name}
        row |= {"warning": said} if (said := self.annotation.searching.result.warning) else {}
        if not self.saved:
            return row | ({"problem": self.problem} if self.problem else {"outcome": "up to date"})
        with noting_failure(row):
            room = make_room(self.output, self._record, self.is_other)
            check_kind(self.output, room.record, objects=self.objects)
            if not room.outcome:
                result = self._result()
                found = self._summary(result.record) | {"pixels": pixel_checksum(result)}
                record = result.record | room.record | found | self.origin
                write_labels(self.output, replace(result, record=record))
                discard_result(self.output.with_name(self.output.name + OUTDATED))
            row |= {"outcome": room.outcome or "written", "assumptions": "\n".join(room.said)}
        return row

    def _record(self) -> dict[str, Any]:
        """All that the result depends on."""
        if self.problem:
            raise InputError(self.problem)
        own = self._kept if self.objects else self.annotation
        geometry = self.measurement.image.sampled(own.grid)
        labels = (own.objects.labels,) if self.objects else (own.result.labels, own.edits)
        work = [one.checksum for one in labels], own.objects.rows, self.classes, geometry
        record = {
            "role": "objects" if self.objects else "result",
            "release": version("napari-egsis"),
        }
        record |= self.file.record(self.file.open()) if self.file else {}
        lineage = predecessors_entry(self.predecessors()).values()
        return record | {"work": checksum_of(*work, *lineage), "proofread": self.proofread}

    def _result(self) -> Source:
        if self.objects:
            ids = self._kept.objects.labels.read()
            result = objects_of(self.measurement, ids.astype(np.result_type(ids, np.uint32)))
        else:
            result = result_of(self.annotation)
        arranged = result.without_channels().arranged()
        if not self.file:
            return arranged
        return replace(self.file.open().labelled(arranged.levels[0]), record=result.record)

    def _summary(self, record: dict[str, Any]) -> dict[str, Any]:
        """The entries that the report reads."""
        own, found = self.annotation, dict[str, Any]()
        if self.objects:
            table = self.measurement.sizes()
            groups = table.groupby("class")["pixels"] if len(table) else pd.Series([]).groupby([])
            found["counts"] = dict.fromkeys(record[KEY], 0) | groups.size().to_dict()
            areas = {str(n): int(groups.sum().get(name, 0)) for n, name in self.classes.items()}
            areas[str(min(self.classes))] = math.prod(own.grid.shape) - sum(areas.values())
        else:
            labels = own.labels()
            areas = {str(n): int(np.count_nonzero(labels == n)) for n in self.classes}
        warning = own.searching.result.warning
        return found | {"areas": areas} | ({"warning": warning} if warning else {})
