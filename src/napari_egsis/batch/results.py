"""Write a result per case, skip the ones that are up to date, and spare the corrected ones."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_egsis.batch.recipe import Recipe, noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import PARTIAL, check_writable, discard
from napari_egsis.io.cases import Case, Inputs, load_inputs
from napari_egsis.io.checksums import is_untouched, pixel_checksum
from napari_egsis.io.datasets import holds_inputs, key_of
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.source.image import SeveralSeriesError, Source

Format = Literal["tif", "ome.tif", "ome.zarr", "nii", "nii.gz"]
OUTDATED = ".outdated"


def write_results(
    cases: Sequence[Case],
    recipe: Recipe,
    folder: Path,
    workers: Workers,
    done: Callable[[Row], None],
    kind: Format = "tif",
) -> list[Row]:
    """Each row has the `case`, and its `problem` or its `outcome` and `assumptions`."""
    if holds_inputs(folder, cases):
        raise InputError(
            f"{folder} is one of the data set's own folders, or has such a folder's name. Choose "
            "another for the results."
        )
    for leftover in folder.glob(f".*{PARTIAL}"):
        discard(leftover)
    names = [f"{case.name if kind == 'tif' else key_of(case)}.{kind}" for case in cases]
    jobs = [
        partial(_renew, case, recipe, folder.absolute() / name)
        for case, name in zip(cases, names, strict=True)
    ]
    return workers.run(jobs, done)


def write_result(path: Path, inputs: Inputs, recipe: Recipe, record: dict[str, Any]) -> None:
    labels = recipe.apply(inputs)
    result = inputs.source.labelled(labels.astype(np.min_scalar_type(int(labels.max()))))
    write_labels(path, replace(result, record=record | {"pixels": pixel_checksum(result)}))


def result_record(case: Case, recipe: Recipe) -> dict[str, Any]:
    """All that a result depends on. It is stored inside the result, so the two cannot disagree."""
    overrides = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(recipe.overrides).items()
    }
    return {
        "role": "result",
        "release": version("napari-egsis"),
        "settings": asdict(recipe.settings),
        **overrides,
        "encoding": case.encoding,
        "box": case.box,
        "sha256": case.checksums(),
    }


def _renew(case: Case, recipe: Recipe, path: Path) -> Row:
    """The old result is set aside first, so that it does not look current if this one fails."""
    row: Row = {"case": case.name}
    with noting_failure(row):
        earlier, aside = _earlier(path), path.with_name(path.name + OUTDATED)
        if earlier and not is_untouched(earlier):
            return row | {"outcome": "kept"}
        try:
            record = result_record(case, recipe)
        except InputError:
            _set_aside(path, aside)
            raise
        if earlier and record.items() <= earlier.record.items() and not case.problem:
            return row | {"outcome": "up to date"}
        _set_aside(path, aside)
        inputs = load_inputs(case, recipe.overrides)
        write_result(path, inputs, recipe, record)
        discard(aside)
        row |= {"outcome": "written", "assumptions": "\n".join(inputs.assumptions())}
    return row


def _earlier(path: Path) -> Source | None:
    """None if the file is missing or damaged. Another program's or release's file is neither."""
    try:
        source = open_source(path, None, "a result")
        if source.record:
            return replace(source, levels=(source.read(),))
    except documents.FormatError:
        raise
    except SeveralSeriesError:
        pass
    except InputError:
        return None
    raise InputError(f"{path} exists, and is not a result of this command. Move it away.")


def _set_aside(path: Path, aside: Path) -> None:
    if path.exists():
        check_writable(path)
        discard(aside)
        path.rename(aside)
