"""Saved work: a ZIP archive of `work.json` and one TIFF per array."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import tifffile

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import MAX_VALUES, check_size
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading, writing

SUFFIX = ".egsis"
INDEX = "work.json"
_MAX_BYTES = 9 * MAX_VALUES


def write_work(
    path: PathLike, index: documents.Content, arrays: Mapping[str, Callable[[], Array]]
) -> None:
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, encoded in encoded_arrays(arrays, path):
            archive.writestr(name, encoded)
        archive.writestr(INDEX, documents.encode("work", index))


def encoded_arrays(
    arrays: Mapping[str, Callable[[], Array]], saved: PathLike | None
) -> Iterator[tuple[str, bytes]]:
    """Encode arrays. A name stands for a content, so those that a `saved` file has are copied."""
    left = dict(arrays)
    if saved and left:
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(saved) as archive:
            for member in archive.infolist():
                if member.filename in left and member.compress_type == zipfile.ZIP_STORED:
                    yield member.filename, archive.read(member)
                    del left[member.filename]
    for name, read in left.items():
        yield name, encode_array(read())


@contextmanager
def opened_work(path: PathLike) -> Iterator[tuple[documents.Content, Callable[[str], Array]]]:
    """Yield the migrated index, and a function that reads an array by its name."""
    with reading(path, "saved work"), zipfile.ZipFile(path) as archive:
        if any(member.file_size > _MAX_BYTES for member in archive.infolist()):
            raise ValueError(f"it claims a member of more than {_MAX_BYTES:,} bytes")
        yield documents.decode("work", archive.read(INDEX)), lambda n: decode_array(archive.read(n))


def encode_array(array: Array) -> bytes:
    """Use no threads, because unsaved work is also stored while Python exits and starts none."""
    encoded = io.BytesIO()
    packing: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}}
    tifffile.imwrite(encoded, array, photometric="minisblack", maxworkers=1, **packing)
    return encoded.getvalue()


def decode_array(encoded: bytes) -> Array:
    with tifffile.TiffFile(io.BytesIO(encoded)) as tiff:
        check_size("An array", 1, math.prod(tiff.series[0].shape))
        return tiff.asarray()
