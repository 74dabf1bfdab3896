"""Show how a folder's files make images, before those are used."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.cli import options
from napari_egsis.cli.printing import err, finish, out
from napari_egsis.core.words import counted
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case
from napari_egsis.io.datasets import list_dataset
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.folders.summary import files_table, grouping_lines, skipped_lines
from napari_egsis.io.formats.endings import is_dicom_folder, is_zarr
from napari_egsis.io.tables import write_csv


def list_folder(
    folder: Annotated[Path, typer.Argument(help="A folder of images, a plate or a file.")],
    pattern: options.Pattern = None,
    csv: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write a row per file to this file.")
    ] = None,
) -> None:
    """Show which files make which image, and which are skipped. It reads no pixels."""
    listing = list_images(folder, pattern)
    table = files_table(listing.path, listing.inputs, listing.skipped)
    if csv:
        write_csv(csv, table)
    else:
        out.print(table.to_string(index=False))
    count = len(listing.inputs)
    out.print(f"{counted(count, 'image')}.", *grouping_lines(listing.inputs), sep="\n")
    finish([(one.name, one.problem) for one in listing.inputs if one.problem])


def shown_images(
    path: Path, pattern: str | None, series: str | None, own: Sequence[Path | None]
) -> Sequence[Input]:
    """List the images and print notes on them, without naming the command's `own` files."""
    listing, known = list_images(path, pattern, series), {one.absolute() for one in own if one}
    _show(listing.inputs, {file: why for file, why in listing.skipped.items() if file not in known})
    return listing.inputs


def one_image(path: Path, pattern: str | None, series: str | None, own: Sequence[Path]) -> Input:
    """The image in a file, or the one that a folder's files make, apart from the `own` files."""
    if not path.is_dir() or is_zarr(path) or is_dicom_folder(path):
        return Input(path.stem, path, series)
    known = {one.absolute() for one in own}
    found = [one for one in shown_images(path, pattern, series, own) if one.path not in known]
    if len(found) != 1:
        raise InputError(
            f"{path} holds {len(found)} images. Name one's file or, for one of several files, give "
            "its name with --series. 'napari-egsis list' shows the names."
        )
    if found[0].problem:
        raise InputError(f"{found[0].name}: {found[0].problem}")
    return found[0]


def shown_cases(dataset: Path, seeds: str | None, pattern: str | None) -> list[Case]:
    return shown(*list_dataset(dataset, seeds, pattern))


def shown(cases: list[Case], skipped: Mapping[Path, str]) -> list[Case]:
    """Print how the cases' files were grouped, and return the cases."""
    images = [Input(c.name, c.image, None, c.problem, c.parts) for c in cases if c.image]
    used = {path for image in images for path in image.files()}
    _show(images, {path: reason for path, reason in skipped.items() if path not in used})
    return cases


def _show(inputs: Sequence[Input], skipped: Mapping[Path, str]) -> None:
    for line in (*grouping_lines(inputs), *skipped_lines(skipped)):
        err.print(f"Note: {line}")
