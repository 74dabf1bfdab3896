"""The command that runs a project."""

from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.cli import options
from napari_egsis.cli.folders import shown_images
from napari_egsis.cli.printing import (
    err,
    out,
    print_outcomes,
    print_table_size,
    progress_bars,
    share_bar,
)
from napari_egsis.cli.weights import download_first
from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import read_plate_map
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.track_files import tracks_beside
from napari_egsis.measuring.units import table_unit
from napari_egsis.project.storage.files import read_project
from napari_egsis.workflows.exports.formats import Mask, format_for
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.exports.report import notes_on
from napari_egsis.workflows.exports.selection import TableOptions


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
    outlines: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also export the objects, in the format that the ending names. A .json (COCO) or "
            ".csv file holds all images. With .geojson, .zip (ImageJ), .stl, .png, .tif, "
            ".nii.gz, .geff or .ctc (Cell Tracking Challenge), several images get a file each, in "
            "a folder with FILE's name.",
        ),
    ] = None,
    mask: Annotated[
        Mask | None,
        typer.Option(help="What the masks of --outlines hold. By default, each object's id."),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(help="The unit of the measurements, such as pixel, um, mm, ul or ml."),
    ] = None,
    set_name: Annotated[
        str | None, typer.Option("--set", help="Write only this object set.")
    ] = None,
    plate_map: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="A CSV or xlsx file of the wells' treatments and doses."),
    ] = None,
    channels: options.Channels = "",
    pattern: options.Pattern = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Write what 'Apply to all' writes, with the proofreading. A second run does what is left."""
    from napari_egsis.workflows.applying.outcome import rows_of  # These are slow to load.
    from napari_egsis.workflows.applying.project import ProjectRun
    from napari_egsis.workflows.exporting import check_target, export, folder_for

    if not images and (overrides != Overrides() or channels or pattern):
        raise InputError(
            "The project says how its own images are read. Flags for axes, spacing, series, "
            "channels and pattern are for an INPUT."
        )
    if table:
        options.check_table(table)
    if mask and not outlines:
        raise InputError("--mask is for --outlines. Add that, with a name such as masks.png.")
    exported_as, choices = (
        outlines and format_for(outlines, mask),
        TableOptions(unit=table_unit(unit)),
    )
    snapshot = read_project(project).snapshot()
    wells = read_plate_map(plate_map) if plate_map else None
    own = project, output, table, table and tracks_beside(table), outlines, plate_map
    inputs = images and shown_images(images, pattern, overrides.series, own)
    if outlines and exported_as:
        raw = [path for one in inputs or () for path in one.files()]
        several = len(inputs or (snapshot.folder.inputs if snapshot.folder else ())) > 1
        check_target((several and folder_for(outlines, exported_as)) or outlines, snapshot, raw)
        check_target(outlines, snapshot, raw)
        used = [name for name in snapshot.definitions.sets if snapshot.in_set(name)]
        if set_name is None and len(used) > 1:
            raise InputError(f"--outlines writes one set. Choose one of {named(used)} with --set.")
    searching = [one.searching for one in snapshot.annotations]
    weights = [w for x in searching for w in needed(x.settings, classifier=x.uses_classifier)]
    download_first(weights)
    with progress_bars() as start:
        job = ProjectRun(
            snapshot,
            output,
            start,
            kind,
            Workers(workers, scheduler),
            set_name,
            table,
            options=choices,
            plate_map=wells,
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
    if outlines and exported_as:
        with share_bar() as progress:
            done = export(job.project, outcomes[0], outlines, exported_as, choices, progress)
        out.print(" ".join([done.summary, *done.notes]))
        for text in done.warnings:
            if text not in (*outcomes[0].notes, *notes_on(done.rows)):
                err.print(f"Note: {text}")
    print_outcomes(rows_of(outcomes))
