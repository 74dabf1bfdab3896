"""Read a file of outlines. The kind of a JSON file is told by its content."""

import json
from pathlib import Path
from typing import Any

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.outlines.reading.coco import read_coco
from napari_egsis.io.outlines.reading.drawing import Drawing
from napari_egsis.io.outlines.reading.geojson import is_geojson, read_geojson
from napari_egsis.io.outlines.reading.imagej import read_rois
from napari_egsis.io.outlines.reading.labelme import read_labelme

_JSON, _IMAGEJ = (".json", ".geojson"), (".zip", ".roi")
ENDINGS = _JSON + _IMAGEJ


def read_outlines(path: Path) -> list[Drawing]:
    """A drawing for each image that the file describes."""
    if path.suffix.lower() not in ENDINGS:
        raise InputError(f"{path} is no file of outlines. Those end in {', '.join(ENDINGS)}.")
    if path.suffix.lower() in _IMAGEJ:
        with reading(path, "ImageJ ROIs"):
            return [read_rois(path)]
    with reading(path, "outlines"):
        content = _parsed(path.read_bytes())
        try:
            return _drawings(path, content)
        except KeyError as error:
            raise ValueError(f"one of its entries lacks {error}") from error
        except (TypeError, AttributeError, IndexError) as error:
            raise ValueError("one of its entries holds the wrong kind of value") from error


def _parsed(encoded: bytes) -> Any:
    """`json` skips a byte order mark. The hook lets the window's thread run during a long file."""
    try:
        return json.loads(encoded, object_hook=lambda entry: entry)
    except json.JSONDecodeError as error:
        text = error.doc.strip()
        if not text.startswith(("{", "[")):
            raise ValueError("it is not JSON" if text else "it is empty") from error
        if error.pos >= len(text) or not text.endswith(("}", "]")):
            raise InputError("The file is cut off. Export or copy it again.") from error
        raise ValueError(f"its JSON is not valid in line {error.lineno:,}") from error


def _drawings(path: Path, content: Any) -> list[Drawing]:
    keys = set(content) if isinstance(content, dict) else set()
    if {"images", "annotations"} <= keys:
        return read_coco(path, content)
    if {"shapes", "imagePath"} <= keys:
        return [read_labelme(path, content)]
    if is_geojson(content):
        return [read_geojson(path, content)]
    raise InputError(
        "It is JSON, but not COCO with 'images' and 'annotations', not GeoJSON, and not a file of "
        "labelme. Export the annotations in one of these formats."
    )
