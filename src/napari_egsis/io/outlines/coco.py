"""COCO's JSON for instance segmentation.

pycocotools has no writer, and its encoder takes a mask of the whole image for each object.
"""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike, writing
from napari_egsis.io.outlines.outline import Extent, Outline
from napari_egsis.io.source.orientation import ExifTransform

_NO_CLASS = "object"
_dumps = partial(json.dumps, separators=(",", ":"))


def write_coco(path: PathLike, outlines: Iterable[Outline], extent: Extent) -> None:
    """COCO knows no stacks, so each plane is an image, with its `frame` and `slice`.

    A photograph with an EXIF rotation is taken upright, as OpenCV and detectron2 load it.
    """
    frames, slices, *stored = extent.shape
    turn = ExifTransform.upright(extent.orientation)
    height, width = turn.shape(stored)
    categories = dict(extent.categories)
    with writing(path) as file:
        file.write(b'{"annotations":[')
        for number, outline in enumerate(outlines):
            name = outline.class_name or _NO_CLASS
            entry = {
                "id": number + 1,
                "image_id": 1 + outline.frame * slices + outline.slice,
                "category_id": categories.setdefault(name, max([0, *categories.values()]) + 1),
                "object_id": outline.id,
                "iscrowd": 0,
            } | _shape(_turned(outline, turn, stored), height, width)
            file.write(f"{',' if number else ''}\n{_dumps(entry)}".encode())
        image = {"file_name": extent.name, "height": height, "width": width}
        others = {
            "images": [
                {"id": 1 + t * slices + z, **image, "frame": t, "slice": z}
                for t, z in np.ndindex(frames, slices)
            ],
            "categories": [{"id": n, "name": name} for name, n in categories.items()],
            "info": {"description": f"The objects of {extent.name}"},
            "licenses": [],
        }
        file.write(f"\n],\n{_dumps(others)[1:]}\n".encode())


def _turned(outline: Outline, turn: ExifTransform, plane: list[int]) -> Outline:
    """A mirrored ring is reversed, since its direction tells a hole from an outer edge."""
    step = -1 if turn.mirrors else 1
    polygons = [
        [turn.points(ring[::step, ::-1], plane)[:, ::-1] for ring in polygon]
        for polygon in outline.polygons
    ]
    return replace(outline, polygons=polygons)


def _shape(outline: Outline, height: int, width: int) -> dict[str, Any]:
    """COCO's polygons have no holes, so an object with one is run-length encoded."""
    (left, top, right, bottom), rings = outline.bounds, outline.rings
    return {
        "bbox": [left, top, right - left, bottom - top],
        "area": sum(map(_area, rings)),
        "segmentation": [ring.ravel().tolist() for ring in rings]
        if len(rings) == len(outline.polygons)
        else {"size": [height, width], "counts": _runs(rings, height, width)},
    }


def _area(ring: Array) -> int:
    x, y = (ring - ring[0]).T
    return int(x[:-1] @ (y[1:] - y[:-1]))


def _runs(rings: list[Array], height: int, width: int) -> list[int]:
    """Run lengths in column-major order. A run ends where a horizontal edge crosses its column."""
    starts, ends = np.concatenate(rings), np.concatenate([np.roll(r, -1, axis=0) for r in rings])
    lefts, lengths = np.minimum(starts, ends)[:, 0], np.abs(ends - starts)[:, 0]
    x = np.arange(lengths.sum()) + np.repeat(lefts - (lengths.cumsum() - lengths), lengths)
    places, times = np.unique(x * height + np.repeat(starts[:, 1], lengths), return_counts=True)
    changes = places[(times == 1) & (places < height * width)]
    return np.diff(changes, prepend=0, append=height * width).tolist()
