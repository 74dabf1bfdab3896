"""Tell whether a file or a result is still what it was."""

import hashlib
from pathlib import Path

import numpy as np

from napari_egsis.io.access import reading
from napari_egsis.io.source.image import Source


def file_checksum(path: Path) -> str:
    """A Zarr folder can hold terabytes, so only its files' names, sizes and times count."""
    with reading(path, "an image"):
        if path.is_dir():
            files = sorted(
                (file.relative_to(path).as_posix(), file.stat().st_size, file.stat().st_mtime_ns)
                for file in path.rglob("*")
                if file.is_file() and "labels" not in file.relative_to(path).parts
            )
            return hashlib.sha256(ascii(files).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def pixel_checksum(labels: Source) -> str:
    """The same in each format, whatever its type and its order of axes."""
    labels, digest = labels.arranged(), hashlib.sha256()
    level = labels.levels[0]
    with reading(labels.path or "The array", "labels"):
        dtype = np.min_scalar_type(0 if level.dtype == np.uint8 else int(level.max()))
        for band in labels.bands():
            digest.update(band.astype(dtype.newbyteorder("<"), copy=False).data)
    return digest.hexdigest()


def is_untouched(result: Source) -> bool:
    """Whether the command wrote it, and nobody has changed its pixels since."""
    record = result.record
    return "sha256" in record and record.get("pixels") in (None, pixel_checksum(result))
