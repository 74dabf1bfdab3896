"""Open a label image whose values are objects."""

from contextlib import suppress
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.labels import open_labels
from napari_egsis.io.source.image import Source
from napari_egsis.workflows.exports.names import CLASS_NAMES


def open_objects(path: Path) -> Source:
    """An exported class mask is refused, since each of its classes would become one object."""
    source = open_labels(path, indices=True)
    names = path.with_name(f"{path.stem}_{CLASS_NAMES}"), path.with_name(CLASS_NAMES)
    listed = "role" not in source.record and any(map(_lists_classes, names))  # A PNG has no record.
    if listed or source.record.get("role") == "classes":
        raise InputError(
            f"'{path.name}' is a class mask, in which all objects of a class have one value. "
            "Import an instance mask, or a COCO file, which also has the classes."
        )
    return source


def _lists_classes(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.readline(64).strip().endswith(b"value,class")
    return False
