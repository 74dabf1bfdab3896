"""Saved work: a ZIP archive of `work.json` and one TIFF per array."""

import io
import math
import zipfile
from dataclasses import dataclass
from typing import Any

import tifffile

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.image.layout import MAX_VALUES, check_size
from napari_egsis.io import documents
from napari_egsis.io.access import PathLike, reading, writing

SUFFIX = ".egsis"
_INDEX = "work.json"
_MAX_BYTES = 9 * MAX_VALUES


@dataclass(frozen=True)
class SavedLayer:
    kind: str
    options: dict[str, Any]
    """Plain values: the name, the transform and the notes."""
    arrays: dict[str, Array]


def write_work(path: PathLike, layers: list[SavedLayer]) -> None:
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        entries = []
        for number, layer in enumerate(layers):
            members = {name: f"{number}-{name}.tif" for name in layer.arrays}
            entries.append({"kind": layer.kind, "options": layer.options, "arrays": members})
            for name, array in layer.arrays.items():
                encoded = io.BytesIO()
                tifffile.imwrite(encoded, array, photometric="minisblack", compression="zlib")
                archive.writestr(members[name], encoded.getbuffer())
        archive.writestr(_INDEX, documents.encode("work", {"layers": entries}))


def read_work(path: PathLike) -> list[SavedLayer]:
    with reading(path, "saved work"), zipfile.ZipFile(path) as archive:
        if any(member.file_size > _MAX_BYTES for member in archive.infolist()):
            raise ValueError(f"it claims a member of more than {_MAX_BYTES:,} bytes")
        return [
            SavedLayer(
                entry["kind"],
                entry["options"],
                {name: _array(archive.read(member)) for name, member in entry["arrays"].items()},
            )
            for entry in documents.decode("work", archive.read(_INDEX))["layers"]
        ]


def _array(encoded: bytes) -> Array:
    with tifffile.TiffFile(io.BytesIO(encoded)) as tiff:
        shape = tiff.series[0].shape
        channels = shape[-1] if len(shape) > 2 and shape[-1] <= 4 else 1
        check_size("The image", math.prod(shape) // channels, channels)
        return tiff.asarray()
