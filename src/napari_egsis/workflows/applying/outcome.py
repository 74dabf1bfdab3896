"""What a run has written for one object set, and the summaries of that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from napari_egsis.batch.jobs import Row, is_counted
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.progress import Progress
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.columns import unit_name
from napari_egsis.measuring.summaries import ImageInfo, Summaries, summarise
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.measuring.track_files import tracks_beside
from napari_egsis.measuring.units import in_unit, length_of, shared_unit
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.analysis.family import on_strays
from napari_egsis.workflows.analysis.plan import listed_classes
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
    unsegmented: Sequence[Input] = ()
    """The folder's images that the set has no work on."""


def summaries_of(
    outcome: Outcome, project: Snapshot, plate_map: PlateMap | None, progress: Progress
) -> Summaries | None:
    """Summarise the table that was written. None if the set has neither objects nor regions."""
    pairs = zip(outcome.tasks, outcome.rows, strict=True)
    rows: list[Row] = [
        row | {"place": task.place} for task, row in pairs if task.has_rows or "problem" in row
    ]
    if not rows:
        return None
    done = {row["case"] for row in rows}
    offered = [(x.name, x.place) for x in outcome.unsegmented] + [
        (x.name, x.place) for x in outcome.tasks
    ]
    rows += [
        {"case": name, "place": place, "uncounted": ""}
        for name, place in offered
        if name not in done
    ]
    classes, options = list(listed_classes(project, outcome.set_name).values()), outcome.options
    tick = partial(progress, "Summarising", 0.0)
    summaries = summarise_table(outcome.table, rows, classes, options.wanted_unit, plate_map, tick)
    if strays := sum(row["strays"] for row in rows if is_counted(row)):
        summaries.notes.append(f"'{outcome.set_name}': {on_strays(strays)}")
    if options.filters:
        count = sum(row["filtered out"] for row in rows if is_counted(row))
        summaries.notes.append(
            f"The filters of '{outcome.set_name}' keep {described(options.filters)}, and leave "
            f"{count:,} out of its tables."
        )
    return summaries


def summarise_table(
    path: Path | None,
    rows: Sequence[Row],
    classes: Sequence[str],
    unit: str | None,
    plate_map: PlateMap | None,
    tick: TileCallback = lambda: None,
) -> Summaries:
    """Summarise a file from `write_tables`. Each of its `rows` also has its image's `place`."""
    table = read_csv(path) if path else pd.DataFrame({"image": []})
    units = [unit_name(row["extent"].geometry) for row in rows if is_counted(row)]
    unit = table["unit"].iloc[0] if len(table) else length_of(unit or shared_unit(units))
    images = [_image_info(row, unit, 3 if "volume" in table else 2) for row in rows]
    found = summarise(table, images, classes, unit, tick=tick)
    if path and any("tracks" in row and is_counted(row) for row in rows):
        found = replace(found, tracks=read_csv(tracks_beside(path)))
    return found.with_plate_map(plate_map) if plate_map else found


def _image_info(row: Row, unit: str, ndim: int) -> ImageInfo:
    """An image without objects may lack the table's unit. Its size is then unknown."""
    info = ImageInfo(row["case"], *row["place"])
    if not is_counted(row):
        problem = row.get("problem") or row["uncounted"]
        return replace(info, problem=problem, segmented=bool(problem))
    geometry, pixels, frames, first = row["extent"]
    geometry = in_unit(geometry, unit)
    size = pixels * math.prod(geometry.spacing[-ndim:]) if unit_name(geometry) == unit else None
    times = list(map(geometry["T"].seconds, range(first + frames))) if first + frames > 1 else []
    info = replace(info, frames=first + frames, first_frame=first, times=times)
    return replace(info, size=size, warning=row.get("warning", ""))


def rows_of(outcomes: Sequence[Outcome]) -> list[Row]:
    """The rows of a whole run. If it has several sets, each case says which it is of."""
    return [
        row | {"case": f"{row['case']} ({one.set_name})"} if outcomes[1:] else row
        for one in outcomes
        for row in one.rows
    ]
