"""The commands that fit or train a classifier, and apply it."""

from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.batch.jobs import Row
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.cli import options
from napari_egsis.cli.folders import shown, shown_cases, shown_images
from napari_egsis.cli.printing import (
    out,
    print_assumptions,
    print_outcomes,
    print_table_size,
    progress_bars,
    share_bar,
)
from napari_egsis.cli.weights import download_first
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.pretrained.networks import DINOV2
from napari_egsis.engine.pretrained.weights import Weights, needed
from napari_egsis.engine.training.rounds import STEPS, Plan
from napari_egsis.errors import InputError
from napari_egsis.io.access import check_writable
from napari_egsis.io.classifier_file import check_replaceable, read_classifier, write_model
from napari_egsis.io.datasets import list_labelled
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.track_files import tracks_beside
from napari_egsis.settings import Settings
from napari_egsis.workflows.datasets.fitting import fit_cases, train_cases
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.training import describe

_ClassifierFile = Annotated[
    Path, typer.Option("--output", "-o", dir_okay=False, help="Such as nuclei.classifier.")
]


def fit(
    dataset: options.Dataset,
    output: _ClassifierFile,
    recipe: Recipe,
    seeds: options.SeedsFolder = None,
    pattern: options.Pattern = None,
) -> None:
    """Learn a classifier from the cases that have seeds."""
    check_replaceable(output)
    download_first(needed(recipe.settings, classifier=True))
    model, rows = fit_cases(shown_cases(dataset, seeds, pattern), recipe)
    _write(output, model, rows)


def train(
    dataset: options.Dataset,
    output: _ClassifierFile,
    recipe: Recipe,
    seeds: options.SeedsFolder = None,
    instances: Annotated[
        str | None, typer.Option(help="The folder of outlined objects: instances by default.")
    ] = None,
    start: Annotated[
        Path | None, typer.Option(dir_okay=False, help="A file from train, to go on from.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help=f"The number of steps, in place of up to {STEPS}.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the random crops.")] = 0,
    pattern: options.Pattern = None,
) -> None:
    """Train a network on outlined objects, strokes or masks. It needs the 'deep' extra."""
    check_replaceable(output)
    plan = Plan(model_of(read_classifier(start)) if start else None, steps, seed)
    cases = shown(*list_labelled(dataset, seeds, instances, pattern))
    with share_bar() as progress:
        model, rows = train_cases(cases, recipe, plan, progress)
    _write(output, model, rows)
    assert model.trained
    out.print(describe(model.trained))


def _write(output: Path, model: Model, rows: list[Row]) -> None:
    print_assumptions(rows)
    write_model(output, model)
    out.print(
        f"Wrote {output}, from {len(rows)} image{'s' * (len(rows) > 1)}: the classes "
        f"{', '.join(map(str, model.ids))}, for {model.domain.ndim}D images of "
        f"{model.domain.describe_channels()}.{_channels_in_use(model)}"
    )


def predict(
    classifier: Annotated[
        Path, typer.Argument(help="A file from fit, from train or from the Segment dock.")
    ],
    images: Annotated[
        Path, typer.Argument(metavar="INPUT", help="An image, a folder of them, or a plate.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="The folder for results or, for one image, the result's name."
        ),
    ],
    overrides: Overrides,
    kind: Annotated[
        Format | None, typer.Option("--format", help="The results' ending; by default ome.zarr.")
    ] = None,
    seeds: Annotated[
        Path | None,
        typer.Option(help="Strokes that correct it: a file, or a folder of them by image name."),
    ] = None,
    objects: Annotated[
        bool, typer.Option("--objects", help="Write an id for each object, in place of classes.")
    ] = False,
    table: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write a row per object to this CSV. Implies --objects."),
    ] = None,
    parting: Annotated[
        float | None,
        typer.Option(help="Split touching objects less (-1) or more (1) than the classifier does."),
    ] = None,
    min_size: Annotated[
        int | None,
        typer.Option(help="The minimum size in pixels. With 0, the painted objects set it."),
    ] = None,
    channels: options.Channels = "",
    pattern: options.Pattern = None,
    report: options.ReportFile = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a classifier to images of any size. A second run does only what is left."""
    # These load zarr and jinja2, which the other commands should not wait for.
    from napari_egsis.workflows.applying.report import write_plate_report
    from napari_egsis.workflows.applying.run import plan, write_predictions
    from napari_egsis.workflows.applying.table import write_tables

    objects = objects or table is not None
    if not objects and (parting, min_size) != (None, None):
        raise InputError("--parting and --min-size are for objects. Add --objects or --table.")
    model = _with_parting(model_of(read_classifier(classifier)), parting, min_size)
    if table:
        options.check_table(table)
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report is a web page, so {report} must end in .html.")
        check_writable(report)
    own = classifier, output, table, table and tracks_beside(table), seeds
    inputs = shown_images(images, pattern, overrides.series, own)
    tasks = plan(model, inputs, output, kind, overrides, seeds, objects=objects, channels=channels)
    pool = Workers(workers, scheduler)
    download_first([Weights(DINOV2, model.dinov2[0].model)] if model.dinov2 else [], scheduler)
    with progress_bars() as start:
        rows = write_predictions(tasks, pool, start)
        count = write_tables(table, tasks, rows, pool, start) if table else None
        if report:
            title = images.resolve().name
            write_plate_report(report, title, tasks, rows, start("Report", len(tasks)))
    print_table_size(table, count, rows)
    print_outcomes(rows)


def _channels_in_use(model: Model) -> str:
    names = [
        model.domain.channel_name(k) for k, stats in enumerate(model.channel_stats) if stats.finds
    ]
    said = f" It finds objects in channel{'s' * (len(names) > 1)} {', '.join(names)}."
    return said * (len(names) < model.domain.channels)


def _with_parting(model: Model, parting: float | None, min_size: int | None) -> Model:
    own = model.morphology
    checked = Settings(
        parting=own.parting if parting is None else parting,
        min_size=own.min_size if min_size is None else min_size,
    )
    return model.with_split_settings(checked)
