"""Write a result per case, skip the ones that are up to date, and spare the corrected ones."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_egsis.batch.locking import locked
from napari_egsis.batch.recipe import Recipe, noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.engine.pretrained.weights import Weights, needed
from napari_egsis.errors import InputError
from napari_egsis.io import documents
from napari_egsis.io.access import check_writable
from napari_egsis.io.cases import Case, Inputs, load_inputs
from napari_egsis.io.checksums import is_untouched, metadata_checksum, pixel_checksum
from napari_egsis.io.datasets import holds_inputs, key_of
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.formats.zarr_files import added_file, discard_result, lasting_name
from napari_egsis.io.labels import open_image
from napari_egsis.io.source.image import SeveralSeriesError, lazily
from napari_egsis.settings import Settings

Format = Literal["tif", "ome.tif", "ome.zarr", "nii", "nii.gz"]
OUTDATED = ".outdated"
_HEAD_BYTES = 2**14
"""The record of a plain TIFF lies within these."""
_OBJECT_SETTINGS = ("parting", "min_size")
_CLASSIFIER_SETTINGS = ("features", "model", "refine", "channels")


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
    paths = [_result_path(folder.absolute(), case, kind) for case in cases]
    jobs = [partial(_renew, case, recipe, path) for case, path in zip(cases, paths, strict=True)]
    with locked(paths):
        return workers.run(jobs, done)


def write_result(path: Path, inputs: Inputs, recipe: Recipe, record: dict[str, Any]) -> int:
    """Returns the highest id, which for objects is their number."""
    labels = recipe.apply(inputs)
    highest = int(labels.max())
    result = inputs.source.labelled(labels.astype(np.min_scalar_type(highest)))
    write_labels(path, replace(result, record=record | {"pixels": pixel_checksum(result)}))
    return highest


def notes_on(inputs: Inputs, recipe: Recipe) -> list[str]:
    """What had to be assumed, and any settings in which this run differs from the dock's."""
    used, dock = asdict(recipe.settings), inputs.dock_settings
    if recipe.objects:
        names = [*_CLASSIFIER_SETTINGS, *_OBJECT_SETTINGS]
    else:
        names = [name for name in used if name not in _OBJECT_SETTINGS]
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


@dataclass(frozen=True)
class Room:
    outcome: str
    """If the earlier result stays, "kept" or "up to date", and else empty."""
    record: dict[str, Any] = field(default_factory=dict)
    """That of the new result, or of the one that stays."""
    said: tuple[str, ...] = ()


def make_room(
    path: Path,
    new_record: Callable[[], dict[str, Any]],
    is_other: Callable[[dict[str, Any]], bool],
) -> Room:
    """The old result is set aside first, so that it does not look current if the new one fails.

    `is_other` tells from its record that it is no earlier state of the new one, and has to stay.
    """
    aside, said = path.with_name(path.name + OUTDATED), []
    try:
        earlier, untouched = _earlier(path)
    except _UnreadableError:
        earlier, spared = None, lasting_name(path, "unreadable")
        _set_aside(path, spared)
        said.append(f"The earlier {path.name} could not be read, and is now {spared.name}.")
    if earlier and not untouched:
        return Room("kept", earlier)
    if earlier and (why := _why_spared(path, earlier, is_other)):
        aside = lasting_name(path)
        said.append(f"The earlier {path.name} {why}, and is now {aside.name}.")
    try:
        record = new_record()
    except InputError:
        _set_aside(path, aside)
        raise
    if earlier and record.items() <= _with_every_setting(earlier).items():
        return Room("up to date", earlier)
    _set_aside(path, aside)
    return Room("", record, tuple(said))


def _why_spared(
    path: Path, record: dict[str, Any], is_other: Callable[[dict[str, Any]], bool]
) -> str:
    """Empty if the earlier result may go once the new one is written."""
    if "pixels" not in record:
        return "is too old to show whether it was corrected"
    if is_other(record):
        return "came from other inputs"
    return f"holds {added}" if (added := added_file(path)) else ""


def _with_every_setting(record: dict[str, Any]) -> dict[str, Any]:
    """A setting that came after the result leaves it as it is, while at its default."""
    stored = record.get("settings")
    return (
        record | {"settings": asdict(Settings()) | stored} if isinstance(stored, dict) else record
    )


def _renew(case: Case, recipe: Recipe, path: Path) -> Row:
    def record() -> dict[str, Any]:
        if case.problem:
            raise InputError(case.problem)
        return result_record(case, recipe)

    def is_other_kind(earlier: dict[str, Any]) -> bool:
        other = ("result", "seeds") if recipe.objects else ("objects", "kept")
        return earlier.get("role") in other

    row: Row = {"case": case.name}
    with noting_failure(row):
        room = make_room(path, record, lambda old: "classifier" in old or is_other_kind(old))
        if is_other_kind(room.record):
            held, wanted = ("classes", "objects") if recipe.objects else ("objects", "classes")
            raise InputError(
                f"{path} holds corrected {held}, and stays. Move it away, or choose another "
                f"folder for the {wanted}."
            )
        if room.outcome:
            return row | {"outcome": room.outcome}
        inputs = load_inputs(case, recipe.overrides)
        write_result(path, inputs, recipe, room.record)
        discard_result(path.with_name(path.name + OUTDATED))
        said = [*room.said, *notes_on(inputs, recipe)]
        row |= {"outcome": "written", "assumptions": "\n".join(said)}
    return row


class _UnreadableError(Exception):
    """A file that may be anybody's."""


def _earlier(path: Path) -> tuple[dict[str, Any] | None, bool]:
    """Its record, and whether it is untouched. None if there are at most a result's remains."""
    if not path.exists():
        return None, False
    ours = False
    try:
        source = open_source(path, None, "a result")
        if ours := bool(source.record):
            return source.record, is_untouched(source)
    except documents.FormatError:
        raise
    except SeveralSeriesError:
        pass
    except InputError as error:
        if ours and path.is_dir():
            raise _UnreadableError from error
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if head and b'"sha256": ["' not in head:
                raise _UnreadableError from error
            return None, False
    raise InputError(f"{path} exists, and is not a result of this command. Move it away.")


def _set_aside(path: Path, aside: Path) -> None:
    if path.exists():
        check_writable(path)
        discard_result(aside)
        path.rename(aside)


def _result_path(folder: Path, case: Case, kind: Format) -> Path:
    """A case that has lost a file may have lost the ".ome" of its name with it."""
    former = folder / f"{key_of(case)}.ome.tif"
    if kind == "tif" and not (case.image and case.seeds) and former.exists():
        return former
    return folder / f"{case.name if kind == 'tif' else key_of(case)}.{kind}"
