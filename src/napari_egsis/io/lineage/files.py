"""Find the lineage that a path means, which may be its folder or any of its files."""

import json
from contextlib import suppress
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import is_zarr
from napari_egsis.io.lineage.ctc import MASK, RESULT, TRUTH, read_ctc
from napari_egsis.io.lineage.tracked import Tracked
from napari_egsis.io.source.image import Source

_TABLE = ".txt"


def find_lineage(path: Path) -> Path | None:
    """The Cell Tracking Challenge's table or the GEFF group that a path stands for, if any."""
    if path.name.lower().endswith(_TABLE):
        return path
    with suppress(OSError):
        if path.is_dir():
            tables = [path / RESULT, path / TRUTH, path / "TRA" / TRUTH]
        elif mask := MASK.fullmatch(path.name):
            tables = [path.with_name(RESULT if mask[1].lower() == "mask" else TRUTH)]
        else:
            tables = []
        return next(filter(Path.is_file, tables), None) or _geff_at(path)
    return None


def read_tracked(path: Path, objects: Source | None = None) -> Tracked:
    """Read what `find_lineage` has found. A GEFF that has only points links the `objects`."""
    if path.name.lower().endswith(_TABLE):
        return read_ctc(path)
    from napari_egsis.io.lineage.geff_reader import read_geff  # Zarr is slow to load.

    return read_geff(path, objects)


def _geff_at(path: Path) -> Path | None:
    """The GEFF that a path is or lies in, or else the only one in that folder or Zarr group."""
    path.stat()
    folder = start = path.absolute() if path.is_dir() else path.absolute().parent
    while is_zarr(folder) and folder != folder.parent:
        if _is_geff(folder):
            return folder
        folder = folder.parent
    inside = sorted(filter(_is_geff, start.iterdir())) if is_zarr(start) or path.is_dir() else []
    if len(inside) > 1:
        names = ", ".join(one.name for one in inside[:5])
        raise InputError(f"{start} holds several GEFF graphs. Choose one of them: {names}.")
    return next(iter(inside), None)


def _is_geff(folder: Path) -> bool:
    for name in ("zarr.json", ".zattrs"):
        with suppress(OSError, ValueError, AttributeError):
            content = json.loads((folder / name).read_bytes())
            return "geff" in content.get("attributes", content)
    return False
