"""Write a result for each case of a data set."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.batch.jobs import Row, noting_failure
from napari_egsis.batch.locking import locked
from napari_egsis.batch.resuming import OUTDATED, Format, check_kind, is_other_kind, make_room
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.pretrained.weights import Weights, needed
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case, Inputs, load_inputs
from napari_egsis.io.checksums import metadata_checksum, pixel_checksum
from napari_egsis.io.datasets import holds_inputs, key_of
from napari_egsis.io.formats.endings import write_labels
from napari_egsis.io.formats.zarr_files import discard_result
from napari_egsis.io.labels import open_image
from napari_egsis.io.source.image import lazily
from napari_egsis.workflows.datasets.recipe import OBJECT_SETTINGS, Recipe
from napari_egsis.workflows.exports.predecessors import predecessors_entry

_CLASSIFIER_SETTINGS = ("features", "model", "refine", "channels")


def write_results(
    cases: Sequence[Case],
    recipe: Recipe,
    folder: Path,
    workers: Workers,
    done: Callable[[Row], None],
    kind: Format = "tif",
) -> list[Row]:
    """Write the results. A row has a `case`, and a `problem` or an `outcome` and `assumptions`."""
    if holds_inputs(folder, cases):
        raise InputError(
            f"{folder} is one of the data set's own folders, or has such a folder's name. Choose "
            "another for the results."
        )
    paths = [_result_path(folder.absolute(), case, kind) for case in cases]
    jobs = [partial(_renew, case, recipe, path) for case, path in zip(cases, paths, strict=True)]
    with locked(paths):
        return workers.run(jobs, done)


def write_result(path: Path, inputs: Inputs, recipe: Recipe, record: dict[str, Any]) -> int:
    """Segment a case and write its result. Return the highest id, which counts any objects."""
    labels, mothers = recipe.find_objects(inputs) if recipe.objects else (recipe.apply(inputs), {})
    record = record | predecessors_entry(mothers)
    highest = int(labels.max())
    result = inputs.source.labelled(labels.astype(np.min_scalar_type(highest)))
    write_labels(path, replace(result, record=record | {"pixels": pixel_checksum(result)}))
    return highest


def notes_on(inputs: Inputs, recipe: Recipe) -> list[str]:
    """What had to be assumed, and any settings in which this run differs from the dock's."""
    used, dock = asdict(recipe.settings), inputs.dock_settings
    if recipe.objects:
        names = [*_CLASSIFIER_SETTINGS, *OBJECT_SETTINGS]
    else:
        names = [name for name in used if name not in OBJECT_SETTINGS]
    other = [f"{name}={dock[name]}" for name in names if dock.get(name, used[name]) != used[name]]
    note = (
        f"The dock used other settings with these seeds: {', '.join(other)}. For its result, give "
        "those as flags."
    )
    return [*inputs.assumptions, *[note] * bool(other)]


def weights_of(recipe: Recipe) -> list[Weights]:
    return needed(recipe.settings, classifier=recipe.objects)


def result_record(case: Case, recipe: Recipe) -> dict[str, Any]:
    """All that a result depends on. It is stored inside the result, so the two cannot disagree."""
    overrides = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(recipe.overrides).items()
    }
    weights = {found.network.setting: found.pinned() for found in weights_of(recipe)}
    with lazily():
        image = case.image and open_image(case.image, recipe.overrides.series, case.parts)
    return {
        "role": recipe.role,
        "release": version("napari-egsis"),
        "settings": asdict(recipe.settings),
        **({"weights": weights} if weights else {}),
        **overrides,
        "encoding": case.encoding,
        "box": case.box,
        "sha256": case.checksums(),
        "metadata": image and metadata_checksum(image),
    }


def _renew(case: Case, recipe: Recipe, path: Path) -> Row:
    def record() -> dict[str, Any]:
        if case.problem:
            raise InputError(case.problem)
        return result_record(case, recipe)

    def is_other(earlier: dict[str, Any]) -> bool:
        return "classifier" in earlier or is_other_kind(earlier, objects=recipe.objects)

    row: Row = {"case": case.name}
    with noting_failure(row):
        room = make_room(path, record, is_other)
        check_kind(path, room.record, objects=recipe.objects)
        if room.outcome:
            return row | {"outcome": room.outcome}
        inputs = load_inputs(case, recipe.overrides)
        write_result(path, inputs, recipe, room.record)
        discard_result(path.with_name(path.name + OUTDATED))
        said = [*room.said, *notes_on(inputs, recipe)]
        row |= {"outcome": "written", "assumptions": "\n".join(said)}
    return row


def _result_path(folder: Path, case: Case, kind: Format) -> Path:
    """A case that has lost a file may have lost the ".ome" of its name with it."""
    former = folder / f"{key_of(case)}.ome.tif"
    if kind == "tif" and not (case.image and case.seeds) and former.exists():
        return former
    return folder / f"{case.name if kind == 'tif' else key_of(case)}.{kind}"
