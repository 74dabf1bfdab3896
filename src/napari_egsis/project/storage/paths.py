"""How a project names its files, so that it finds them after a move and on another system."""

import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath


def relative_path(path: Path, folder: Path | None) -> str | None:
    """A path relative to the project's `folder`, with forward slashes. None if there is none."""
    with suppress(ValueError):  # There is no way from one Windows drive to another.
        if folder and not _is_foreign(path):
            return Path(os.path.relpath(path, folder)).as_posix()
    return None


def real_path(path: Path) -> Path:
    """Resolve the links among a path's folders. Another system's path stays as it is."""
    return path if _is_foreign(path) else path.parent.resolve() / path.name


def locate(path: Path, relative: str | None, folder: Path | None, *, is_image: bool) -> Path:
    """Where a stored path leads now: the first place that exists, or else the likeliest one.

    An image may also lie in the project's `folder`. What lay on another drive than the project
    may have been copied into that folder or beside it, with any of the folders that held it.
    """
    if not str(path).startswith("/"):
        path = Path(PureWindowsPath(str(path)).as_posix())
    places = [path]
    if folder and relative:
        places = [folder / relative, path] + [folder / path.name] * is_image
    elif folder:
        parts = PureWindowsPath(str(path)).parts
        tails = [Path(*parts[start:]) for start in range(1, len(parts))]
        places += [base / tail for tail in tails for base in (folder, folder.parent)]
    return Path(os.path.normpath(next(filter(os.path.exists, places), places[0])))


def _is_foreign(path: Path) -> bool:
    """Whether a path is another system's. Only on Windows does it start with a drive or server."""
    windows = PureWindowsPath(str(path))
    return bool(windows.anchor) and bool(windows.drive) != (os.name == "nt")
