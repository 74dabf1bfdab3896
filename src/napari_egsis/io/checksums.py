"""Checksums that tell whether a file or a result has changed."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.io.access import reading
from napari_egsis.io.formats.zarr_files import is_os_metadata
from napari_egsis.io.source.image import Source

_CONSOLIDATED = ("zarr.json", ".zmetadata", ".zattrs", ".zgroup")


def checksum_of(*values: Any) -> str:
    """A short hash of plain values. Saved projects hold such hashes, so it must not change."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def file_checksum(path: Path) -> str:
    """Hash a file's bytes. Of a Zarr folder, which may be huge, hash names, sizes and times."""
    with reading(path, "an image"):
        if path.is_dir():
            stats = ((name, file.stat()) for name, file in _files_in(path).items())
            files = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats]
            return hashlib.sha256(ascii(files).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def content_checksum(path: Path) -> str:
    """Hash every byte of a file or a Zarr folder, so that links and copies get the same hash."""
    files = _files_in(path) if path.is_dir() else {"": path}
    listed = [(name, file_checksum(file)) for name, file in files.items()]
    return hashlib.sha256(ascii(listed).encode()).hexdigest()


def _files_in(zarr: Path) -> dict[str, Path]:
    """A Zarr folder's files by relative path, without its labels and any file manager's files."""
    # zarr is slow to load.
    from napari_egsis.io.formats.zarr_layout import holds_labels, is_consolidated

    files = []
    for folder, inner, names in os.walk(zarr):
        inner[:] = [name for name in inner if not holds_labels(Path(folder, name))]
        files += [Path(folder, name) for name in names if not is_os_metadata(name)]
    named = {file.relative_to(zarr).as_posix(): file for file in files if file.is_file()}
    if is_consolidated(zarr):  # Adding labels rewrites the consolidated metadata.
        named = {name: file for name, file in named.items() if name not in _CONSOLIDATED}
    return dict(sorted(named.items()))


def metadata_checksum(image: Source) -> str:
    """Hash an image's shape, geometry and channel names, which may come from outside its file."""
    described = image.shape, image.geometry.as_plain(), image.channel_names
    return hashlib.sha256(json.dumps(described, default=float).encode()).hexdigest()[:16]


def pixel_checksum(labels: Source) -> str:
    """Hash the labels' values, regardless of the file's format, data type and axis order."""
    labels, digest = labels.arranged(), hashlib.sha256()
    level = labels.levels[0]
    with reading(labels.path or "The array", "labels"):
        dtype = np.min_scalar_type(0 if level.dtype == np.uint8 else int(level.max()))
        for band in labels.bands():
            digest.update(band.astype(dtype.newbyteorder("<"), copy=False).data)
    return digest.hexdigest()


def is_untouched(result: Source) -> bool:
    """Whether the command wrote this result, and its pixels have not been edited since."""
    record = result.record
    return "sha256" in record and record.get("pixels") in (None, pixel_checksum(result))
