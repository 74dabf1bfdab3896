"""Write a result per case, and skip the ones that are up to date."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_egsis.batch.recipe import Recipe, noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PARTIAL, reading
from napari_egsis.io.cases import Case, load_inputs
from napari_egsis.io.datasets import holds_inputs
from napari_egsis.io.pictures import read_record, write_labels


def write_results(
    cases: Sequence[Case],
    recipe: Recipe,
    folder: Path,
    workers: Workers,
    done: Callable[[Row], None],
) -> list[Row]:
    """Each row has the `case`, and its `problem` or whether it was `written` anew."""
    if holds_inputs(folder, cases):
        raise InputError(
            f"{folder} is one of the data set's own folders. Choose another for the results."
        )
    for leftover in folder.glob(f".*{PARTIAL}"):
        with suppress(OSError):
            leftover.unlink()
    jobs = [
        partial(_write_result, case, recipe, folder.absolute() / f"{case.name}.tif")
        for case in cases
    ]
    return workers.run(jobs, done)


def result_record(case: Case, recipe: Recipe) -> dict[str, Any]:
    """All that a result depends on. It is stored inside the result, so the two cannot disagree."""
    return documents.stamp(
        "result",
        {
            "release": version("napari-egsis"),
            "settings": asdict(recipe.settings),
            "spacing": recipe.spacing and list(recipe.spacing),
            "channel_axis": recipe.channel_axis,
            "encoding": case.encoding,
            "box": case.box,
            "sha256": [_digest(path) for path in (case.image, case.seeds) if path],
        },
    )


def _write_result(case: Case, recipe: Recipe, path: Path) -> Row:
    row: Row = {"case": case.name, "written": False}
    with noting_failure(row):
        record, earlier = result_record(case, recipe), _earlier_record(path)
        if earlier == {}:
            raise InputError(f"{path} exists, and is not a result of this command. Move it away.")
        if earlier != record or case.problem:
            write_labels(path, recipe.apply(load_inputs(case, recipe.channel_axis)), record)
            row["written"] = True
    return row


def _earlier_record(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or damaged. A newer release's result is neither."""
    try:
        return read_record(path)
    except documents.FormatError:
        raise
    except InputError:
        return None


def _digest(path: Path) -> str:
    with reading(path, "an image"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
