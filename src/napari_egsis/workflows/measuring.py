"""One table of the objects in masks from any program, like the one that a run writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.batch.jobs import Row, Stage, is_counted, noting_failure
from napari_egsis.batch.workers import Workers
from napari_egsis.errors import InputError
from napari_egsis.io.access import writing_into
from napari_egsis.io.cases import assumed_axes, assumed_spacing, open_case_image
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.masks import objects_in
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import region_of_labels
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.ratios import Ratios, add_ratios
from napari_egsis.measuring.table import object_table
from napari_egsis.workflows.applying.classes import KEY
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.applying.run import run_stage
from napari_egsis.workflows.applying.table import write_tables
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.importing.masks import open_objects


@dataclass(frozen=True)
class Choices:
    """How the masks and their images are measured."""

    overrides: Overrides
    ndim: int
    unit: str | None
    ratios: Ratios


@dataclass(frozen=True)
class _Mask(Output):
    """A result that exists already. Its `output` is only a place for the table's parts."""

    image: Input
    path: Path
    choices: Choices

    @property
    def paths(self) -> list[Path]:
        return self.image.files()

    @property
    def classes(self) -> dict[int, str]:
        """The background and one class without a name. A result's record may name others."""
        return {1: "", 2: ""}

    @property
    def origin(self) -> dict[str, Any]:
        return {"corrected": False}

    @property
    def proofread(self) -> str:
        return ""

    @property
    def place(self) -> Place:
        return self.image.place

    def result(self) -> Source:
        stored = open_source(self.path, None, "a mask")
        return open_objects(self.path) if stored.in_memory else stored

    def open(self, mask: Source | None = None) -> Source:
        overrides = replace(self.choices.overrides, series=self.image.series)
        mask = mask or self.result()
        image = open_case_image(self.image.path, mask, overrides, self.image.parts)
        return region_of_labels(image, mask)

    def measure(self, result: Source, image: Source, unit: str | None) -> pd.DataFrame:
        return self.table_of(
            objects_in(result, image, self.path.name, self.choices.ndim)[0], image, unit
        )

    def table_of(self, objects: Any, image: Source, unit: str | None) -> pd.DataFrame:
        ndim = self.choices.ndim
        table = object_table(objects, image, name=self.name, class_names={}, ndim=ndim, unit=unit)
        self.place.add_to(table)
        add_ratios(table, self.choices.ratios)
        return table

    def content(self, image: Source) -> tuple[str, bool]:
        """Copies of an image all count, since their masks may differ."""
        return "", False

    def exported(self, *, changed: bool) -> Measurement:
        raise InputError("A mask is only measured. To export it, import it into a project.")


def measure_masks(
    path: Path,
    pairs: Sequence[tuple[Input, Path]],
    choices: Choices,
    workers: Workers,
    stage: Stage,
) -> tuple[int | None, list[Row]]:
    """Write the table. Return its number of objects, if it was written, and a row per image."""
    with writing_into(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".", dir=path.parent, ignore_cleanup_errors=True)
    with scratch as folder:
        place = Path(folder, "table").absolute()
        tasks = [_Mask(one.name, place, True, one, mask, choices) for one, mask in pairs]
        rows = run_stage(workers, stage, "Checking", [partial(_check, task) for task in tasks])
        good = [task for task, row in zip(tasks, rows, strict=True) if is_counted(row)]
        if good and choices.ratios:  # A wrong name is refused once, and before the long work.
            image = good[0].open()
            sides = zip(image.names, image.shape, strict=True)
            corner = image.region(0, [(0, n if a == "C" else min(n, 2)) for a, n in sides])
            nothing = np.zeros(corner.without_channels().arranged().shape, int)
            good[0].table_of(nothing, corner, choices.unit)
        count = write_tables(path, tasks, rows, workers, stage, TableOptions(unit=choices.unit))
    for task, row in zip(tasks, rows, strict=True):
        if "problem" in row:
            row["problem"] = row["problem"].replace(str(place), task.path.name)
    return count, rows


def _check(task: _Mask) -> Row:
    row: Row = {"case": task.name, "outcome": "written", "place": task.place}
    with noting_failure(row):
        if task.image.problem:
            raise InputError(task.image.problem)
        image = task.open(mask := task.result())
        objects, notes = objects_in(mask, image, task.path.name, task.choices.ndim)
        frames = objects.ndim - min(task.choices.ndim, 2 + (image.length("Z") > 1))
        notes += assumed_axes(image.squeezed()) + assumed_spacing(image.squeezed(), frames)
        row |= {"assumptions": "\n".join(notes), "classes": list(mask.record.get(KEY, ()))}
    return row
