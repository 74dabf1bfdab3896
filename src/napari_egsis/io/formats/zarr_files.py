"""Tell a Zarr result's own files from those that a user or a file manager has put into it."""

import re
from pathlib import Path
from uuid import uuid4

from napari_egsis.io.access import PARTIAL, discard

_OS_METADATA = (".ds_store", "thumbs.db", "desktop.ini")
_METADATA = r"zarr\.json|\.zattrs|\.zgroup|\.zarray"
_ARRAY = rf"(\d+|[0-9a-f]{{16}}|linked)/({_METADATA}|(c/)?[\d/]+)"
_TALLY = r"[0-9a-f]{16}-done/\d+\.npz"
_PARTIAL_FILE = rf".*\.[0-9a-f]{{32}}(\.partial|{re.escape(PARTIAL)})"
_OURS = re.compile(f"{_METADATA}|{_ARRAY}|{_TALLY}|{_PARTIAL_FILE}")
"""Matches a result's levels, an unfinished result's tiles, and a killed run's partial files."""


def is_os_metadata(name: str) -> bool:
    """Whether Finder or Explorer makes a file of this name when it shows or copies a folder."""
    return name.lower() in _OS_METADATA or name.startswith("._")


def added_file(result: Path) -> str:
    """The first file in a result's folder that napari-egsis did not write there, if any."""
    files = (file for file in result.rglob("*") if not (file.is_dir() or is_os_metadata(file.name)))
    names = (file.relative_to(result).as_posix() for file in files)
    return next((name for name in names if not _OURS.fullmatch(name)), "")


def unique_name_beside(path: Path, ending: str = "earlier") -> Path:
    """A unique name beside `path`, which no later run overwrites."""
    return path.with_name(f"{path.name}.{uuid4().hex[:6]}.{ending}")


def discard_result(path: Path) -> None:
    """Delete a result. If the user has added files to its folder, only rename it."""
    if added_file(path):
        path.rename(unique_name_beside(path))
    else:
        discard(path)
