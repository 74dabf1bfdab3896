"""The command that imports outlines into a project."""

from pathlib import Path
from typing import Annotated

import typer

from napari_egsis.cli import options
from napari_egsis.cli.printing import err, out
from napari_egsis.engine.progress import silent
from napari_egsis.errors import InputError
from napari_egsis.io.access import check_writable, is_or_holds
from napari_egsis.io.folders.summary import grouping_lines
from napari_egsis.io.work import SUFFIX
from napari_egsis.project.document import Document
from napari_egsis.project.edits import definitions
from napari_egsis.project.folder import Folder
from napari_egsis.project.storage.files import read_project, save_project


def import_files(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="COCO or labelme .json, .geojson, or ImageJ's .zip or .roi files. For tracks, "
            "folders of the Cell Tracking Challenge or GEFF."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The .egsis file to write.")
    ],
    images: Annotated[
        Path | None, typer.Option(help="The folder of the annotated images, or one image.")
    ] = None,
    project: Annotated[
        Path | None, typer.Option(help="Start from this project, in place of an empty one.")
    ] = None,
    set_name: Annotated[
        str | None, typer.Option("--set", help="The object set to fill. A new one is added.")
    ] = None,
    class_name: Annotated[
        str | None, typer.Option("--class", help="The class for shapes that have none.")
    ] = None,
    pattern: options.Pattern = None,
) -> None:
    """Make a project from outlines or tracks, as exported here or by another program."""
    from napari_egsis.workflows.importing.outlines import import_outlines  # It is slow to load.

    if not images and (pattern or not project):
        raise InputError("Give the annotated images with --images, or only a --project of them.")
    _check_output(output, project)
    document = read_project(project) if project else Document()
    if images:
        definitions.use_folder(document, folder := Folder.opened(images.resolve(), pattern))
        for line in grouping_lines(folder.inputs):
            err.print(f"Note: {line}")
    if set_name and set_name not in document.definitions.sets:
        definitions.add_set(document, set_name)
    if class_name and class_name not in document.snapshot().class_names().values():
        definitions.add_class(document, class_name)
    with err.status("Importing"):
        said = import_outlines(document, files, set_name=set_name, label=class_name or None)
        _, remarks = save_project(output, document.snapshot(), silent)
    for remark in remarks:
        err.print(f"Note: {remark}")
    out.print(said, f"Wrote {output}.", sep="\n")


def _check_output(output: Path, project: Path | None) -> None:
    if output.suffix != SUFFIX:
        raise InputError(f"The name of a project must end in {SUFFIX}, and {output} does not.")
    if output.exists() and not (project and is_or_holds(output, project)):
        raise InputError(
            f"{output} exists already. Choose another name or, to import into it, give it as "
            "--project too."
        )
    check_writable(output)
