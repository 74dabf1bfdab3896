"""The command that measures masks from any program."""

from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.batch.workers import Workers
from napari_egsis.cli import options
from napari_egsis.cli.printing import (
    err,
    finish,
    out,
    print_assumptions,
    print_table_size,
    progress_bars,
)
from napari_egsis.errors import InputError
from napari_egsis.io.folders.masks import pair_masks
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.measuring.ratios import parse_ratios
from napari_egsis.measuring.summaries import SUMMARY_FILES
from napari_egsis.measuring.units import table_unit


def measure(
    labels: Annotated[
        Path, typer.Argument(help="A mask with an id per object, or a folder of them.")
    ],
    images: Annotated[
        Path, typer.Argument(help="Its image, or a folder of images that they are named after.")
    ],
    table: Annotated[
        Path, typer.Option(dir_okay=False, help="Write a row per object to this CSV file.")
    ],
    overrides: Overrides,
    ratio: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=COLUMN/COLUMN", help="Add a column that divides two. Repeat it for more."
        ),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(help="The unit of the measurements, such as pixel, um, mm, ul or ml."),
    ] = None,
    by_plane: Annotated[
        bool, typer.Option("--by-plane", help="The planes of a stack are no volume.")
    ] = False,
    summaries: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", file_okay=False, help="Write tables per image, well and class here."
        ),
    ] = None,
    plate_map: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="A CSV or xlsx file that the summaries join by well."),
    ] = None,
    pattern: options.Pattern = None,
    workers: options.WorkerCount = 1,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure the objects in masks from any program, such as Cellpose or StarDist."""
    from napari_egsis.io.plate_map import read_plate_map  # These are slow to load.
    from napari_egsis.workflows.applying.outcome import summarise_table
    from napari_egsis.workflows.measuring import Choices, measure_masks

    options.check_table(table)
    if plate_map and not summaries:
        raise InputError("--plate-map is for --summaries. Add that, with a folder.")
    files = [table, *([plate_map] if plate_map else [])]
    files += [summaries / name for name in SUMMARY_FILES.values()] if summaries else []
    if len({str(path.resolve()).casefold() for path in files}) < len(files):
        names = ", ".join(SUMMARY_FILES.values())
        raise InputError(
            f"The table, the plate map and the summaries ({names}) must be "
            "different files. Choose another name."
        )
    choices = Choices(overrides, 2 if by_plane else 3, table_unit(unit), parse_ratios(ratio or []))
    layout = read_plate_map(plate_map) if plate_map else None
    pairing = pair_masks(labels, images, pattern, overrides.series)
    for line in pairing.images.summary():
        err.print(f"Note: {line}")
    with progress_bars() as start:
        pool = Workers(workers, scheduler)
        count, rows = measure_masks(table, pairing.pairs, choices, pool, start)
    print_assumptions(rows)
    print_table_size(table, count, rows)
    if summaries and count is not None:
        classes = dict.fromkeys(name for row in rows for name in row.get("classes", ()))
        pooled = summarise_table(table, rows, list(classes), choices.unit, layout)
        out.print(f"Wrote {', '.join(map(str, pooled.write(summaries)))}.")
        for note in pooled.notes:
            err.print(f"Note: {note}")
    failed = [(row["case"], row["problem"]) for row in rows if "problem" in row]
    failed += [(path.name, f"No image in {images} has its name.") for path in pairing.strays]
    if count is None:
        failed.append((str(table), "It was not written, since no image could be measured."))
    finish(failed)
