"""The command that runs a project."""

from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.cli import options
from napari_egsis.cli.folders import shown_images
from napari_egsis.cli.printing import err, out, print_outcomes, print_table_size, progress_bars
from napari_egsis.cli.weights import download_first
from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.errors import InputError
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.storage.files import read_project


def run(
    project: Annotated[Path, typer.Argument(help="A .egsis file from the Segment dock or Python.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for results.")],
    overrides: Overrides,
    images: Annotated[
        Path | None,
        typer.Argument(metavar="[INPUT]", help="Other images to analyse in the same way."),
    ] = None,
    kind: Annotated[Format, typer.Option("--format", help="The results' ending.")] = "ome.zarr",
    table: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Write the table here, in place of objects.csv."),
    ] = None,
    set_name: Annotated[
        str | None, typer.Option("--set", help="Write only this object set.")
    ] = None,
    channels: options.Channels = "",
    pattern: options.Pattern = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Write what 'Apply to all' writes, with the proofreading. A second run does what is left."""
    from napari_egsis.workflows.applying.project import ProjectRun  # It is slow to load.

    if not images and (overrides != Overrides() or channels or pattern):
        raise InputError(
            "The project says how its own images are read. Flags for axes, spacing, series, "
            "channels and pattern are for an INPUT."
        )
    if table:
        options.check_table(table)
    snapshot = read_project(project).snapshot()
    inputs = images and shown_images(
        images, pattern, overrides.series, own=(project, output, table)
    )
    searching = [one.searching for one in snapshot.annotations]
    weights = [w for x in searching for w in needed(x.settings, classifier=x.uses_classifier)]
    download_first(weights)
    with progress_bars() as start:
        job = ProjectRun(
            snapshot, output, start, kind, Workers(workers, scheduler), set_name, table
        )
        outcomes = (
            job.on_other_images(inputs, overrides, channels) if inputs else job.on_own_images()
        )
    for note in dict.fromkeys(note for outcome in outcomes for note in outcome.notes):
        err.print(f"Note: {note}")
    for outcome in outcomes:
        if len(outcomes) > 1:
            out.print(f"The set '{outcome.set_name}' is in {outcome.folder}.")
        print_table_size(outcome.table, outcome.count, outcome.rows)
    print_outcomes([row for outcome in outcomes for row in outcome.rows])
