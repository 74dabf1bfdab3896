"""Plan a prediction's results, and have workers write them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_egsis.batch.jobs import Job, Row, Stage
from napari_egsis.batch.locking import locked
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case
from napari_egsis.io.datasets import by_image, duplicates_problem, files_by_case, holds_inputs
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.formats.endings import (
    ending_of,
    is_in_labels_group,
    is_zarr,
    label_paths,
    open_source,
)
from napari_egsis.io.painted_on import OtherImageError, check_painted_on
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.workflows.applying import tiles
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.steps.tiled import TileModel


def plan(
    model: Model | TileModel,
    inputs: Sequence[Input],
    output: Path,
    kind: Format | None,
    overrides: Overrides,
    seeds: Path | None = None,
    *,
    objects: bool = False,
    channels: str = "",
) -> list[Task]:
    """`output` is a folder or, for one image, perhaps its result. So is `seeds`.

    A name in the `labels` of a Zarr plate stands for that name in each of its fields.
    """
    output = output.absolute()
    if single := bool(ending_of(output)) or is_in_labels_group(output):
        paths = label_paths(output, [(one.path, one.series) for one in inputs])
        if len(set(paths)) < len(paths):
            raise InputError(
                f"There are {len(inputs)} images, so the output must be a folder, and "
                f"{output.name} is the name of one result."
            )
        if kind and not output.name.lower().endswith(kind):
            raise InputError(f"The output {output.name} does not end in .{kind}, as --format asks.")
    else:
        paths = [output / f"{one.name}.{kind or 'ome.zarr'}" for one in inputs]
    if not single:
        check_output(output, inputs, beside_one=True)
    read = inputs[0].files() if single else [one.path for one in inputs]
    sources = {path.resolve() for path in read} | ({seeds.resolve()} if seeds else set())
    taken = sources.union(*(source.parents for source in sources))
    if clash := next((path for path in paths if path.resolve() in taken), None):
        raise InputError(f"{clash} is or holds one of the inputs. Choose another for the results.")
    strokes = _seeds_by_name(seeds, inputs) if seeds else {}
    tasks = [
        Task(one.name, path, objects, one, model, overrides, strokes.get(one.name), None, channels)
        for one, path in zip(inputs, paths, strict=True)
    ]
    for task in tasks:
        _check_seeds(task)
    return tasks


def check_output(output: Path, inputs: Sequence[Input], *, beside_one: bool = False) -> None:
    """Refuse a folder for results that the images lie in, unless it may be `beside_one` image."""
    if output.is_file() or is_zarr(output):
        raise InputError(f"{output} exists, and is no folder for results. Choose another name.")
    folders = {folder.resolve() for folder in set().union(*(one.folders() for one in inputs))}
    if output.resolve() in folders:
        if not (beside_one and len(inputs) == 1 and not inputs[0].parts):
            raise InputError(f"{output} holds the images. Choose another folder for the results.")
    elif holds_inputs(output, [Case(one.name, one.path, None) for one in inputs]):
        raise InputError(f"{output} is named as a data set's own folders are. Choose another.")


def write_predictions(
    tasks: Sequence[Task | AnnotatedTask], workers: Workers, stage: Stage
) -> list[Row]:
    """Write the results. Return a row for each `case`, with its `problem` or its `outcome`."""
    run = partial(run_stage, workers, stage)
    with locked([task.output for task in tasks]):
        try:
            rows = run("Images", [partial(_begin, task) for task in tasks])
            pairs = zip(tasks, rows, strict=True)
            large = {t.name: (t, row) for t, row in pairs if isinstance(t, Task) and "run" in row}
            pieces = [
                partial(tiles.label_tile, replace(task, corrections=None), row["run"], *piece)
                for task, row in large.values()
                for piece in row["pieces"]
            ]
            for tile in run("Tiles", pieces):
                large[tile["case"]][1].update(tile)
            endings = [
                partial(tiles.finish, task, row["run"], row["record"])
                for task, row in large.values()
                if "problem" not in row
            ]
            for ending in run("Writing", endings):
                large[ending["case"]][1].update(ending)
        finally:
            tiles.forget()
    return rows


def run_stage(workers: Workers, stage: Stage, title: str, jobs: Sequence[Job]) -> list[Row]:
    """The jobs' rows in order. Jobs on a project's annotations run in this process."""
    if not jobs:
        return []
    done, is_local = stage(title, len(jobs)), [job.args[0].is_local for job in jobs]
    rows = {}
    for local, pool in ((True, Workers()), (False, workers)):
        own = [job for job, here in zip(jobs, is_local, strict=True) if here == local]
        rows[local] = iter(
            replace(pool, count=min(pool.count, len(own))).run(own, done) if own else ()
        )
    return [next(rows[local]) for local in is_local]


def _begin(task: Task | AnnotatedTask) -> Row:
    return tiles.begin(task) if isinstance(task, Task) else task.write()


def _check_seeds(task: Task) -> None:
    """Refuse strokes that were painted on another plate, before any result is replaced."""
    try:
        if task.seeds and (seeds := open_source(task.seeds, None, "seeds")).record:
            check_painted_on(seeds, task.open())
    except OtherImageError as error:
        raise InputError(
            f"{error} For a new plate, leave out --seeds, and choose a new folder for the results "
            "and their table. Nothing was written."
        ) from None
    except InputError:
        pass  # The image fails by name when its turn comes.


def _seeds_by_name(seeds: Path, inputs: Sequence[Input]) -> dict[str, Path]:
    if not seeds.is_dir() or is_zarr(seeds):
        if len(inputs) > 1:
            raise InputError(f"There are {len(inputs)} images, so --seeds must be a folder.")
        return {inputs[0].name: seeds.absolute()}
    found = by_image(files_by_case(seeds.absolute(), seeds=True), inputs)
    names = {one.name for one in inputs}
    for files in found.values():
        if problem := duplicates_problem(files):
            raise InputError(f"In {seeds}, {problem}")
    unused = [files[0].name for name, files in found.items() if name not in names]
    if len(unused) == len(found):
        raise InputError(f"No file in {seeds} has the name of one of the images.")
    if unused:
        logging.getLogger("napari_egsis").warning("No image is named as %s.", ", ".join(unused))
    return {name: files[0] for name, files in found.items()}
