"""One table of the objects in all the results of a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pandas as pd

from napari_egsis.batch.jobs import Row, Stage, is_counted, noting_failure
from napari_egsis.batch.locking import locked
from napari_egsis.batch.workers import Workers
from napari_egsis.io.access import PARTIAL, discard, reading, writing_into
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.source.image import Source
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.units import IN_PIXELS, can_convert, shared_unit
from napari_egsis.workflows.applying.classes import classes_of
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.applying.run import run_stage


class _Part(NamedTuple):
    """One image's share of the table."""

    task: Output
    row: Row
    path: Path

    def note(self, text: str) -> None:
        self.row["assumptions"] = f"{self.row.get('assumptions', '')}\n{text}".strip()


def write_table(
    path: Path, tasks: Sequence[Output], rows: Sequence[Row], workers: Workers, stage: Stage
) -> int | None:
    """Write the table and return its number of objects. None if no image has a result.

    `rows` are what the tasks' run gave. An image that cannot be measured gets a `problem` there.
    One whose objects would count twice is `uncounted`, and that entry says why.
    """
    tasks, rows = zip(*((t, r) for t, r in zip(tasks, rows, strict=True) if t.objects), strict=True)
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


def measured(task: Output, image: Source, unit: str | None = None) -> pd.DataFrame:
    """Measure the objects that the result's file holds now."""
    result = open_source(task.output, None, "a result")
    with reading(task.output, "objects"):
        table = task.measure(result, image, unit)
    table["class"] = classes_of(table["id"].to_numpy(), result.record, task.object_classes)
    if warning := result.record.get("warning"):
        table["warning"] = warning
    return table


def _write_part(task: Output, path: Path, unit: str | None) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        image = task.open()
        write_csv(path, table := measured(task, image, unit))
        row |= {"objects": len(table), "is labels": image.is_labels}
        if len(table):
            row["content"], row["is link"] = task.content(image)
            row["unit"] = table["unit"].iloc[0]
    return row


def _counted(parts: list[_Part]) -> list[_Part]:
    return [part for part in parts if is_counted(part.row)]


def _leave_out_repeats(parts: list[_Part]) -> None:
    """Of identical files, one counts: a corrected one if there is any, and not a link."""

    def rank(part: _Part) -> tuple[bool, bool, int]:
        task = part.task
        corrected = task.origin["corrected"] or task.proofread or part.row["outcome"] == "kept"
        return not corrected, part.row.get("is link", False), len(task.name)

    names: dict[str, str] = {}
    for part in sorted(parts, key=rank):
        row, name = part.row, part.task.name
        if row["is labels"]:
            cause = "It holds labels, and is no image"
        elif row.get("content") and (first := names.setdefault(row["content"], name)) != name:
            cause = f"It is the same file as {first}, or an exact copy"
        else:
            continue
        row["uncounted"] = f"{cause}, so the table has no rows for it."
        part.note(row["uncounted"])


def _to_convert(parts: list[_Part], unit: str) -> list[_Part]:
    """The parts to measure again in `unit`. One that cannot be converted gets a problem."""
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
