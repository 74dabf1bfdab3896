"""Save a project to its file, and open it again."""

from contextlib import suppress
from pathlib import Path

from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.access import is_or_holds
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.work import SUFFIX, opened_work, write_work
from napari_egsis.project.document import Document, Home, Snapshot
from napari_egsis.project.storage.packing import pack
from napari_egsis.project.storage.references import load
from napari_egsis.project.storage.unpacking import unpack


def read_project(path: Path) -> Document:
    with opened_work(path) as (content, read):
        home = _home(path)
        return Document(unpack(content, read, home.path.parent), home)


def save_project(path: Path, snapshot: Snapshot, progress: Progress) -> tuple[Home, list[str]]:
    """Save a project. Return its home, and remarks on any images that are not stored whole."""
    check_not_an_image(path, snapshot)
    progress("Saving", 0.0)
    if snapshot.controls.include_images:
        for image in (image for a in snapshot.annotations for image in a.images):
            if image.pixels.levels is None:
                with suppress(InputError):  # The project still refers to its file.
                    load(image.pixels)
    packed = pack(snapshot, path.resolve().parent)
    write_work(path, packed.index, packed.arrays)
    return _home(path), packed.remarks + _not_included(snapshot)


def check_not_an_image(path: Path, project: Snapshot) -> None:
    """Refuse to write over a file that an image of the project or of its folder is read from."""
    if path.suffix == SUFFIX or not path.exists():
        return
    sources = filter(None, (x.pixels.file for one in project.annotations for x in one.images))
    inputs = [Input("", source.path, parts=source.parts) for source in sources]
    inputs += project.folder.inputs if project.folder else ()
    if any(is_or_holds(path, file) for one in inputs for file in one.files()):
        raise InputError(f"{path} holds one of the project's images. Choose another name.")


def check_unchanged(home: Home) -> None:
    """Refuse to save over what another window has saved meanwhile."""
    if home.path.exists() and _home(home.path) != home:
        raise InputError(
            f"{home.path} has changed since it was opened or saved here, so it was not replaced. "
            "Use 'Save as…' to replace it all the same, or to keep both."
        )


def _not_included(project: Snapshot) -> list[str]:
    if not ((folder := project.folder) and project.controls.include_images):
        return []
    count = len(set(folder.inputs) - {folder.input_of(one.image) for one in project.annotations})
    said = f"Only the images with work are stored. Keep the folder, which holds {count:,} more."
    return [said] * bool(count)


def _home(path: Path) -> Home:
    status = path.stat()
    return Home(path.resolve(), (status.st_size, status.st_mtime_ns))
