"""One table of the objects in all the results of a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from uuid import uuid4

import pandas as pd

from napari_egsis.batch.predicting.classes import classes_of
from napari_egsis.batch.predicting.run import Stage, alone, run_stage
from napari_egsis.batch.predicting.task import Task
from napari_egsis.batch.recipe import noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.errors import InputError
from napari_egsis.io.access import PARTIAL, discard, reading, writing_into
from napari_egsis.io.checksums import file_checksum
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.table import object_table


def write_table(
    path: Path, tasks: Sequence[Task], rows: Sequence[Row], workers: Workers, stage: Stage
) -> int | None:
    """How many objects it has, or None if no image has a result and nothing was written.

    `rows` are what the tasks' run gave. An image that cannot be measured gets a `problem` there.
    """
    folder = tasks[0].output.with_name(f".{uuid4().hex}{PARTIAL}")
    parts = [
        (task, row, folder / f"{number}.csv")
        for number, (task, row) in enumerate(zip(tasks, rows, strict=True))
        if "problem" not in row
    ]
    with alone(tasks):
        try:
            jobs = [partial(_write_part, task, part) for task, _, part in parts]
            answers = run_stage(workers, stage, "Measuring", jobs)
            for (_, row, _), answer in zip(parts, answers, strict=True):
                row.update(answer)
            if not (written := [part for _, row, part in parts if "problem" not in row]):
                return None
            with writing_into(path):
                join_csv(path, written)
        finally:
            discard(folder)
    return sum(answer.get("objects", 0) for answer in answers)


def measured(task: Task, *, intensities: bool = True) -> pd.DataFrame:
    """The objects of the result as it is now, in the classifier's unit."""
    image, result = task.open(), open_source(task.output, None, "a result")
    with reading(task.output, "objects"):
        _check_origin(task, result.record, image.path or task.image.path)
        table = object_table(
            result.without_channels().arranged().levels[0],
            image,
            name=task.name,
            ndim=task.model.domain.ndim,
            unit=task.model.domain.unit,
            intensities=intensities,
        )
    classes = classes_of(table["id"].to_numpy(), result.record, task.model)
    table.insert(list(table).index("id") + 1, "class", classes)
    return table


def _check_origin(task: Task, record: Row, path: Path) -> None:
    """A corrected result stays even when another image of its name is given."""
    moved = record.get("origin") not in (None, task.origin["origin"])
    if moved and file_checksum(path) not in record.get("sha256", ()):
        raise InputError(
            "It was made from another image of the same name. Move it away, or choose another "
            "folder for the results."
        )


def _write_part(task: Task, path: Path) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        write_csv(path, table := measured(task))
        row["objects"] = len(table)
    return row
