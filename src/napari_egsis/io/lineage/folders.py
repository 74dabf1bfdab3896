"""Replace the folder of an earlier export, and no other."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import writing_folder
from napari_egsis.io.formats.zarr_files import is_os_metadata, unique_name_beside


@contextmanager
def exporting_folder(
    path: Path, is_ours: Callable[[Path], bool], own_files: str, notes: list[str]
) -> Iterator[Path]:
    """Give a temporary folder that replaces `path` on success.

    An earlier export with a file that `own_files` does not match is renamed, and `notes` says so.
    """
    if path.exists() and not (path.is_dir() and (not any(_files(path)) or is_ours(path))):
        raise InputError(f"{path} exists, and napari-egsis did not write it. Choose another name.")
    with writing_folder(path) as folder:
        yield folder
        if added := next((name for name in _files(path) if not re.fullmatch(own_files, name)), ""):
            aside = path.resolve().rename(unique_name_beside(path.resolve()))
            notes.append(f"The earlier {path.name} holds {added}, and is now {aside.name}.")


def _files(folder: Path) -> Iterator[str]:
    files = (one for one in folder.rglob("*") if not (one.is_dir() or is_os_metadata(one.name)))
    return (file.relative_to(folder).as_posix() for file in files)
