"""Read the JSON that labelme saves beside each image."""

import base64
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from napari_egsis.io.outlines.reading.areas import Area, Polygon, RoundedBox, Runs, points_from
from napari_egsis.io.outlines.reading.drawing import Drawing, Shape, size_from

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def read_labelme(path: Path, content: Mapping[str, Any]) -> Drawing:
    """Shapes with the same label and group are one object, as in labelme's own exports."""
    size = size_from(content.get("imageHeight"), content.get("imageWidth"))
    drawing = Drawing(path, str(content["imagePath"] or ""), size, upright=True)
    groups: dict[tuple[str, Any], Shape] = {}
    for entry in content["shapes"]:
        area, name, group = _area(entry), str(entry["label"]), entry.get("group_id")
        if area and (name, group) in groups:
            groups[name, group].areas.append(area)
            continue
        drawing.add(shape := Shape([area] if area else [], name))
        if area and group is not None:
            groups[name, group] = shape
    return drawing


def _area(entry: Mapping[str, Any]) -> Area | None:
    kind = entry.get("shape_type") or "polygon"
    if kind in _WITHOUT_AREA or len(entry["points"]) < 2:
        return None
    points = points_from(entry["points"])
    if kind == "rectangle":
        return Polygon.box(*points.min(axis=0), *points.max(axis=0))
    if kind == "circle":
        (x, y), radius = points[0], math.dist(points[0], points[1])
        return RoundedBox((x - radius, y - radius, x + radius, y + radius))
    if kind == "mask":
        return _mask(entry["mask"], round(points[0, 0]), round(points[0, 1]))
    if kind not in ("polygon", "oriented_rectangle"):
        raise ValueError(f"labelme has no shape of the type {kind!r}")
    return Polygon.of([points]) if len(points) > 2 else None


def _mask(text: str, left: int, top: int) -> Runs | None:
    with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as picture:
        mask = np.array(picture.convert("L")) > 0
    changes = np.diff(mask.ravel("F"), prepend=False, append=False)
    return Runs.of(np.flatnonzero(changes), len(mask), (left, top))
