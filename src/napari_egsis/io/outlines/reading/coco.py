"""Read COCO's JSON for instance segmentation, also as CVAT and labelme export it."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.io.outlines.reading.areas import LONGEST, Area, Polygon, Runs, points_from
from napari_egsis.io.outlines.reading.drawing import (
    Category,
    Drawing,
    Note,
    Shape,
    id_from,
    size_from,
)

_FILLED = 0.9
"""A rectangle fills at least this share of its box, whatever the rounding."""


def read_coco(path: Path, content: Mapping[str, Any]) -> list[Drawing]:
    """Entries with the same `file_name` and `series` are the planes of one image."""
    names = {entry["id"]: str(entry["name"]) for entry in content.get("categories", ())}
    used = {entry.get("category_id") for entry in content["annotations"]}
    shift = 0 in used and 0 in names  # Otherwise, 0 is labelme's background or Roboflow's root.
    categories = {
        name: Category(id_from(number + shift) if isinstance(number, int) else 0)
        for number, name in names.items()
        if name and (shift or number != 0)
    }
    drawings, images = dict[tuple[str, str | None], Drawing](), {}
    for entry in content["images"]:
        name, size = str(entry["file_name"]), size_from(entry.get("height"), entry.get("width"))
        series = None if entry.get("series") is None else str(entry["series"])
        new = Drawing(path, name, upright=True, series=series, categories=categories)
        _take_size(drawing := drawings.setdefault((name, series), new), size)
        if entry["id"] in images:
            raise InputError(f"Two of its images have the id {entry['id']}. Export it again.")
        plane = int(entry.get("frame", 0)), int(entry.get("slice", 0))
        images[entry["id"]] = drawing, plane if entry.keys() & {"frame", "slice"} else None
    for entry in content["annotations"]:
        if entry["image_id"] not in images:
            raise _unlisted("image", entry["image_id"])
        drawing, place = images[entry["image_id"]]
        if (category := entry.get("category_id")) and category not in names:  # CVAT's 0 is none.
            raise _unlisted("category", category)
        number = id_from(entry.get("object_id"))
        drawing.add(Shape(_areas(entry, drawing), names.get(category, ""), number, place))
    return list(drawings.values())


def _unlisted(what: str, number: Any) -> InputError:
    return InputError(
        f"An annotation belongs to the {what} {number!r}, which the file does not list. Export "
        "the file again."
    )


def _take_size(drawing: Drawing, size: tuple[int, int] | None) -> None:
    if size and drawing.size and size != drawing.size:
        raise InputError(
            f"It gives '{drawing.image_name}' or its masks two sizes, {drawing.size[1]} × "
            f"{drawing.size[0]} and {size[1]} × {size[0]} pixels. Export the file again."
        )
    drawing.size = drawing.size or size


def _areas(entry: Mapping[str, Any], drawing: Drawing) -> list[Area]:
    segmentation = entry.get("segmentation") or []
    if isinstance(segmentation, dict):
        runs = _runs(segmentation, drawing)
        drawing.notes[Note.CROWD] += bool(runs and entry.get("iscrowd"))
        return [runs] if runs else []
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    if rings := [ring for ring in segmentation if ring]:
        polygons = (_polygon(ring, entry.get("area") or 0) for ring in rings)
        return [polygon for polygon in polygons if polygon]
    if not entry.get("bbox") or entry.get("keypoints"):
        return []
    drawing.notes[Note.BOX] += 1
    return [_box(entry["bbox"], (entry.get("attributes") or {}).get("rotation", 0))]


def _polygon(ring: list[Any], area: float) -> Polygon | None:
    """labelme writes two corners for a rectangle as for a line, and only the area differs."""
    if np.size(ring) % 2:
        raise ValueError("a polygon has an odd number of coordinates")
    points = points_from(np.reshape(ring, (-1, 2)))
    if len(points) == 2:
        sides = np.ptp(points, axis=0)
        is_box = _FILLED * sides.prod() <= area <= (sides + 2).prod()
        return Polygon.box(*points.ravel()) if is_box else None
    return Polygon.of([points]) if len(points) > 2 else None


def _box(bbox: list[float], degrees: float) -> Polygon:
    """CVAT turns a box clockwise around its centre."""
    if len(bbox) != 4:
        raise ValueError("a box does not have four numbers")
    left, top, width, height = bbox
    box = Polygon.box(left, top, left + width, top + height)
    if not degrees:
        return box
    centre, angle = box.rings[0].mean(axis=0), np.radians(degrees)
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return Polygon.of([(box.rings[0] - centre) @ turn + centre])


def _runs(encoded: Mapping[str, Any], drawing: Drawing) -> Runs | None:
    height, width = map(int, encoded["size"])
    if not (0 < height < LONGEST and 0 < width < LONGEST):
        raise ValueError(f"a mask claims a size of {width:,} × {height:,} pixels")
    _take_size(drawing, (height, width))
    counts = encoded["counts"]
    counts = _decompressed(counts) if isinstance(counts, str) else counts
    if sum(counts) != height * width or min(counts) < 0:
        raise ValueError("the run lengths of a mask do not add up to its size")
    return Runs.of(np.fromiter(accumulate(counts), np.int64), height)


def _decompressed(text: str) -> list[int]:
    """Decode pycocotools' run lengths, so that importing does not need that package.

    A character holds five bits of a signed number, and a sixth that says whether more follow. From
    the fourth on, a number is the difference from the last run of the same kind.
    """
    counts: list[int] = []
    value = bits = 0
    for code in text.encode():
        more, digit = divmod(code - ord("0"), 32)
        if more not in (0, 1) or bits > 64:
            raise ValueError("the compressed run lengths of a mask are not valid")
        value, bits = value + (digit << bits), bits + 5
        if not more:
            value -= (digit >= 16) << bits
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
