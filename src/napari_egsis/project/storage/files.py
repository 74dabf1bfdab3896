"""Save a project to its file, and open it again."""

from contextlib import suppress
from pathlib import Path

from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.work import opened_work, write_work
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
    progress("Saving", 0.0)
    if snapshot.controls.include_images:
        for image in (image for a in snapshot.annotations for image in a.images):
            if image.pixels.levels is None:
                with suppress(InputError):  # The project still refers to its file.
                    load(image.pixels)
    packed = pack(snapshot, path.resolve().parent)
    write_work(path, packed.index, packed.arrays)
    return _home(path), packed.remarks


def check_unchanged(home: Home) -> None:
    """Refuse to save over what another window has saved meanwhile."""
    if home.path.exists() and _home(home.path) != home:
        raise InputError(
            f"{home.path} has changed since it was opened or saved here, so it was not replaced. "
            "Use 'Save as…' to replace it all the same, or to keep both."
        )


def _home(path: Path) -> Home:
    status = path.stat()
    return Home(path.resolve(), (status.st_size, status.st_mtime_ns))
