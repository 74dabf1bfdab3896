"""What a run has written for one object set, and the summaries of that."""

import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from napari_egsis.batch.jobs import Row, is_counted
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.progress import Progress
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.columns import unit_name
from napari_egsis.measuring.summaries import ImageInfo, Summaries, summarise
from napari_egsis.measuring.units import in_unit, length_of, shared_unit
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.analysis.plan import listed_classes
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.applying.planning import Tasks
from napari_egsis.workflows.exports.filters import described
from napari_egsis.workflows.exports.selection import TableOptions


@dataclass(frozen=True)
class Outcome:
    """What a run has written for one object set."""

    set_name: str
    folder: Path
    tasks: Tasks
    workers: Workers
    rows: list[Row]
    table: Path | None
    count: int | None
    """The number of rows in the table, if there is one."""
    notes: list[str]
    options: TableOptions = field(default_factory=TableOptions)
    """The table's options, with the set's own filters."""


def summaries_of(
    outcome: Outcome, project: Snapshot, plate_map: PlateMap | None, progress: Progress
) -> Summaries | None:
    """Summarise the table that was written. None if the set has neither objects nor regions."""
    done = [
        (task, row)
        for task, row in zip(outcome.tasks, outcome.rows, strict=True)
        if task.has_rows or "problem" in row
    ]
    if not done:
        return None
    table = read_csv(outcome.table) if outcome.table else pd.DataFrame({"image": []})
    units = [unit_name(row["extent"].geometry) for _, row in done if is_counted(row)]
    unit = (
        table["unit"].iloc[0]
        if len(table)
        else length_of(outcome.options.wanted_unit or shared_unit(units))
    )
    images = [_image_info(task, row, unit, 3 if "volume" in table else 2) for task, row in done]
    classes = list(listed_classes(project, outcome.set_name).values())
    summaries = summarise(
        table, images, classes, unit, plate_map, tick=partial(progress, "Summarising", 0.0)
    )
    if filters := outcome.options.filters:
        count = sum(row["filtered out"] for _, row in done if is_counted(row))
        summaries.notes.append(
            f"The filters of '{outcome.set_name}' keep {described(filters)}, and leave {count:,} "
            "out of its tables."
        )
    return summaries


def _image_info(task: Output, row: Row, unit: str, ndim: int) -> ImageInfo:
    if not is_counted(row):
        return ImageInfo(task.name, *task.place, row.get("problem") or row["uncounted"])
    geometry, pixels, frames = row["extent"]
    geometry = in_unit(geometry, unit)
    size = pixels * math.prod(geometry.spacing[-ndim:]) if unit_name(geometry) == unit else None
    return ImageInfo(task.name, *task.place, "", size, frames, row.get("warning", ""))
