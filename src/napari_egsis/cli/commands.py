"""The commands. Only the bare one needs Qt."""

import sys
from dataclasses import replace
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.cli import classifying, importing, measuring, options, projects
from napari_egsis.cli.folders import list_folder, one_image, shown_cases
from napari_egsis.cli.printing import (
    err,
    finish,
    out,
    prepare_terminal,
    print_assumptions,
    print_class_scores,
    print_object_scores,
    print_outcomes,
    progress_bar,
)
from napari_egsis.cli.weights import download_first
from napari_egsis.core.words import counted
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.evaluation import summary
from napari_egsis.evaluation.study import Study
from napari_egsis.io import download
from napari_egsis.io.access import check_writable, is_or_holds
from napari_egsis.io.cases import Case, load_inputs
from napari_egsis.io.formats.endings import check_label_path, label_paths
from napari_egsis.io.tables import write_csv
from napari_egsis.io.trimaps import Encoding
from napari_egsis.scoring.rules import Rules, parse_void
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import (
    notes_on,
    result_record,
    weights_of,
    write_result,
    write_results,
)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")


def main() -> None:
    prepare_terminal()
    try:
        app()
    except InputError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        err.print(
            "Error: There is not enough memory. Use a region or a coarser level of the image."
        )
        sys.exit(1)


@app.callback(invoke_without_command=True)
def viewer(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Seeded segmentation with EGSIS. Without a command, open napari on a sample."""
    if version:
        out.print(installed_version("napari-egsis"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        from napari_egsis.plugin.launch import launch

        launch()


@app.command()
@options.takes_recipe
def segment(
    image: Annotated[
        Path, typer.Argument(help="An image's file, or a folder of its channels, planes or frames.")
    ],
    seeds: Annotated[
        Path, typer.Argument(help="A trimap, or an image of class ids with 0 unlabelled.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="Ends in .tif, .ome.tif, .ome.zarr, .nii, .nii.gz, .png or .bmp."
        ),
    ],
    recipe: Recipe,
    box: Annotated[
        bool, typer.Option("--box", help="SEEDS marks only the background around a box.")
    ] = False,
    seeds_as: Annotated[
        Encoding, typer.Option(help="How to read SEEDS, if the guess is wrong.")
    ] = "auto",
    pattern: options.Pattern = None,
) -> None:
    """Segment one image, and write the class ids or, with --objects, an id per object."""
    one = one_image(image, pattern, recipe.overrides.series, own=(seeds, output))
    recipe = replace(recipe, overrides=replace(recipe.overrides, series=one.series))
    (output,) = label_paths(output, [(one.path, one.series)])
    case = Case(one.name, one.path, seeds, encoding=seeds_as, box=box, parts=one.parts)
    if any(is_or_holds(output, path) for path in case.input_files()):
        raise InputError(
            f"{output} is or holds one of the inputs. Choose another name for the result."
        )
    inputs = load_inputs(case, recipe.overrides)
    if inputs.box is None and inputs.seeds.max() == BACKGROUND:
        raise InputError(
            f"{seeds} has only one class, the background. Paint the object as a second class or, "
            "if the file marks a box around it, add --box."
        )
    check_label_path(output, inputs.seeds.ndim, 0, int(inputs.seeds.max()))
    check_writable(output)
    for assumption in notes_on(inputs, recipe):
        err.print(f"Note: {assumption}")
    download_first(weights_of(recipe))
    highest = write_result(output, inputs, recipe, result_record(case, recipe))
    geometry = inputs.source.squeezed().geometry
    count = f": {counted(highest, 'object')}" * recipe.objects
    size = f", with pixels of {geometry.pixel_size()}" * geometry.calibrated
    out.print(f"Wrote {output}{count}{size}")


@app.command()
@options.takes_recipe
def batch(
    dataset: options.Dataset,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The folder for results.")
    ],
    recipe: Recipe,
    kind: Annotated[Format, typer.Option("--format", help="The results' ending.")] = "tif",
    seeds: options.SeedsFolder = None,
    pattern: options.Pattern = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a result for each case. A second run does only what is missing or has changed."""
    cases = shown_cases(dataset, seeds, pattern)
    download_first(weights_of(recipe), scheduler)
    with progress_bar("Segmenting", len(cases)) as advance:
        rows = write_results(cases, recipe, output, Workers(workers, scheduler), advance, kind)
    print_outcomes(rows)


app.command("list")(list_folder)
app.command()(options.takes_fitting_recipe(classifying.fit))
app.command()(options.takes_training_recipe(classifying.train))
app.command()(options.takes_overrides(classifying.predict))
app.command()(options.takes_overrides(projects.run))
app.command()(options.takes_overrides(measuring.measure))
app.command("import")(importing.import_files)


def study(
    dataset: options.Dataset,
    recipe: Recipe,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B",
            help="A setting and its values. Repeat it for a grid. With preset=default,thesis, "
            "the two methods are scored side by side.",
        ),
    ] = None,
    seeds: options.SeedsFolder = None,
    pattern: options.Pattern = None,
    mixed: options.MixedPixels = "ignore",
    truth_background: options.TruthBackground = None,
    void: options.VoidLabel = None,
    clicks: options.Clicks = False,
    csv: options.CsvFile = None,
    report: options.ReportFile = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    plan = Study(
        shown_cases(dataset, seeds, pattern),
        recipe,
        options.parse_grid(vary or []),
        Rules(mixed, truth_background, parse_void(void)),
        clicks,
    )
    options.check_settings_apply(recipe, plan.grid)
    download_first([w for each in plan.variants().values() for w in weights_of(each)], scheduler)
    with progress_bar("Scoring", len(plan.cases) * len(plan.variants())) as advance:
        table = plan.run(Workers(workers, scheduler), advance)
    print_assumptions(table.drop_duplicates("case").to_dict("records"))
    if summary.has_scores(table):
        (print_object_scores if recipe.objects else print_class_scores)(table)
    if csv:
        write_csv(csv, table)
    if report and summary.has_scores(table):
        from napari_egsis.evaluation.report import write_report

        write_report(report, f"{dataset.resolve().name} {seeds or ''}".strip(), plan, table)
    finish(summary.problems(table))


app.command(
    "evaluate",
    help="Score a data set against its truth, beside the image-blind baseline. With --objects, "
    "match its objects with those in instances/.",
)(options.takes_recipe(study, without="vary"))
app.command("sweep", help="Score a data set for every combination of the values in --vary.")(
    options.takes_recipe(study)
)


@app.command()
def fetch(
    folder: Annotated[
        Path | None, typer.Argument(help="Where to put it; by default the user's cache.")
    ] = None,
    url: Annotated[
        str, typer.Option(help="A mirror with the same files.", show_default=False)
    ] = download.GRABCUT_URL,
) -> None:
    """Download the GrabCut data set, and check every file's checksum."""
    folder, checksums = folder or download.default_folder(), download.grabcut_checksums()
    with progress_bar("Downloading", len(checksums)) as advance:
        for name in download.download(folder, url, checksums):
            advance(name)
    out.print(str(folder))
