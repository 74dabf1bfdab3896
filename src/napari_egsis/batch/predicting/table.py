"""One table of the objects in all the results of a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pandas as pd

from napari_egsis.batch.locking import locked
from napari_egsis.batch.predicting.classes import classes_of
from napari_egsis.batch.predicting.run import Stage, run_stage
from napari_egsis.batch.predicting.task import Task
from napari_egsis.batch.recipe import noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.errors import InputError
from napari_egsis.io.access import PARTIAL, discard, reading, writing_into
from napari_egsis.io.checksums import content_checksum, file_checksum
from napari_egsis.io.formats.endings import is_zarr, open_source
from napari_egsis.io.source.image import Source
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.table import object_table
from napari_egsis.measuring.units import IN_PIXELS, can_convert, shared_unit


class _Part(NamedTuple):
    """One image's share of the table."""

    task: Task
    row: Row
    path: Path

    def note(self, text: str) -> None:
        self.row["assumptions"] = f"{self.row.get('assumptions', '')}\n{text}".strip()


def write_table(
    path: Path, tasks: Sequence[Task], rows: Sequence[Row], workers: Workers, stage: Stage
) -> int | None:
    """How many objects it has, or None if no image has a result and nothing was written.

    `rows` are what the tasks' run gave. An image that cannot be measured gets a `problem` there.
    One whose objects would count twice is `uncounted`, and that entry says why.
    """
    folder = tasks[0].output.with_name(f".{uuid4().hex}{PARTIAL}")
    parts = [
        _Part(task, row, folder / f"{number}.csv")
        for number, (task, row) in enumerate(zip(tasks, rows, strict=True))
    ]

    def measure(title: str, chosen: list[_Part], unit: str | None) -> None:
        jobs = [partial(_write_part, part.task, part.path, unit) for part in chosen]
        for part, answer in zip(chosen, run_stage(workers, stage, title, jobs), strict=True):
            part.row.update(answer)

    with locked([task.output for task in tasks]):
        try:
            measure("Measuring", _counted(parts), None)
            _leave_out_repeats(_counted(parts))
            filled = [part for part in _counted(parts) if part.row["objects"]]
            unit = shared_unit([part.row["unit"] for part in filled])
            measure("Converting", _to_convert(filled, unit), unit)
            if not (written := _counted(parts)):
                return None
            with writing_into(path):
                join_csv(path, [part.path for part in written])
        finally:
            discard(folder)
    return sum(part.row["objects"] for part in written)


def is_counted(row: Row) -> bool:
    """Whether the table covers this image."""
    return not row.keys() & {"problem", "uncounted"}


def measured(task: Task, *, intensities: bool = True) -> pd.DataFrame:
    """The objects of the result as it is now, in the classifier's unit."""
    return _measured(task, task.open(), None, intensities=intensities)


def _measured(
    task: Task, image: Source, unit: str | None, *, intensities: bool = True
) -> pd.DataFrame:
    result = open_source(task.output, None, "a result")
    with reading(task.output, "objects"):
        _check_origin(task, result.record, image.path or task.image.path)
        table = object_table(
            result.without_channels().arranged().levels[0],
            image,
            name=task.name,
            ndim=task.model.domain.ndim,
            unit=unit or task.model.domain.unit,
            intensities=intensities,
        )
    classes = classes_of(table["id"].to_numpy(), result.record, task.model)
    table.insert(list(table).index("id") + 1, "class", classes)
    task.image.place.add_to(table)
    if warning := result.record.get("warning"):
        table["warning"] = warning
    return table


def _check_origin(task: Task, record: Row, path: Path) -> None:
    """A corrected result stays even when another image of its name is given."""
    moved = record.get("origin") not in (None, task.origin["origin"])
    if moved and file_checksum(path) not in record.get("sha256", ()):
        raise InputError(
            "It was made from another image of the same name. Move it away, or choose another "
            "folder for the results."
        )


def _write_part(task: Task, path: Path, unit: str | None) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        image = task.open()
        write_csv(path, table := _measured(task, image, unit))
        row |= {"objects": len(table), "is labels": image.is_labels}
        if len(table):
            files = task.files(image)
            series = "0" if is_zarr(files[0]) else task.image.series or "0"
            row["content"] = " ".join([*sorted(set(map(content_checksum, files))), series])
            row["unit"] = table["unit"].iloc[0]
    return row


def _counted(parts: list[_Part]) -> list[_Part]:
    return [part for part in parts if is_counted(part.row)]


def _leave_out_repeats(parts: list[_Part]) -> None:
    """Of identical files, one counts: a corrected one if there is any, and not a link."""

    def rank(part: _Part) -> tuple[bool, bool, int]:
        task = part.task
        corrected = task.seeds or task.proofread or part.row["outcome"] == "kept"
        return not corrected, task.image.path.is_symlink(), len(task.name)

    names: dict[str, str] = {}
    for part in sorted(parts, key=rank):
        row, name = part.row, part.task.name
        if row["is labels"]:
            cause = "It holds labels, and is no image"
        elif row["objects"] and (first := names.setdefault(row["content"], name)) != name:
            cause = f"It is the same file as {first}, or an exact copy"
        else:
            continue
        row["uncounted"] = f"{cause}, so the table has no rows for it."
        part.note(row["uncounted"])


def _to_convert(parts: list[_Part], unit: str) -> list[_Part]:
    """Those in another unit. One that cannot be had in this unit fails."""
    others = [part for part in parts if part.row["unit"] != unit]
    for part in others:
        if not can_convert(part.row["unit"], unit):
            part.row["problem"] = (
                f"It has no pixel size with a unit, and the table is in {unit}s, so it has no rows "
                "there. Save it with its pixel size or, if all images have the same, give that "
                "with --spacing, as in 0.5,0.5um."
            )
        elif unit == PIXEL:
            part.note(IN_PIXELS)
    return _counted(others)
