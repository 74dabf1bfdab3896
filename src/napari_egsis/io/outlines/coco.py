"""COCO's JSON for instance segmentation.

pycocotools has no writer, and its encoder takes a mask of the whole image for each object.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, writing
from napari_egsis.io.outlines.outline import Extent, Outline
from napari_egsis.io.source.orientation import ExifTransform

NO_CLASS = "object"
"""The category of the objects that have no class."""
_IMAGE_IDS, _IDS_PER_IMAGE = 2**31 - 1, 4_000_000
"""An image's id fits 32 bits, and an annotation's stays exact in JavaScript's numbers."""
_dumps = partial(json.dumps, separators=(",", ":"))


@dataclass(frozen=True)
class CocoImage:
    extent: Extent
    outlines: Iterable[Outline]
    key: str = ""
    """The image's name in its project, which its ids are derived from."""
    series: str | None = None
    """Which of its file's images it is, if the file has several."""


class _Counting:
    """The ids of a file with one image, which count its planes and its outlines from 1."""

    def __init__(self) -> None:
        self._images, self._annotations = count(1), count(1)

    def image(self, key: str) -> int:
        return next(self._images)

    def annotation(self, image_id: int, object_id: int) -> int:
        return next(self._annotations)


class _Stable(_Counting):
    """Ids that depend only on an image's name and an object's id, unless two happen to clash."""

    def __init__(self) -> None:
        self._taken: set[int] = set()
        self._image_id, self._taken_in_image = 0, set[int]()

    def image(self, key: str) -> int:
        digest = hashlib.sha256(key.encode(errors="replace")).digest()
        return 1 + _free(int.from_bytes(digest[:8]), _IMAGE_IDS, self._taken)

    def annotation(self, image_id: int, object_id: int) -> int:
        if image_id != self._image_id:  # The outlines come plane by plane.
            self._image_id, self._taken_in_image = image_id, set()
        return image_id * _IDS_PER_IMAGE + _free(object_id, _IDS_PER_IMAGE, self._taken_in_image)


def write_coco(path: PathLike, outlines: Iterable[Outline], extent: Extent) -> None:
    _write(path, [CocoImage(extent, outlines)], _Counting(), f"The objects of {extent.name}")


def write_coco_dataset(path: PathLike, images: Iterable[CocoImage]) -> None:
    """Write many images as they come. Adding an image or deleting an object changes no other id."""
    _write(path, images, _Stable(), "The objects of a napari-egsis project")


def _write(path: PathLike, images: Iterable[CocoImage], ids: _Counting, description: str) -> None:
    """COCO knows no stacks, so each plane is an image, with its `frame` and `slice`.

    A photograph with an EXIF rotation is taken upright, as OpenCV and detectron2 load it.
    """
    categories: dict[str, int] = {}
    entries, separator = list[dict[str, Any]](), ""
    with writing(path) as file:
        file.write(b'{"annotations":[')
        for image in images:
            frames, slices, *stored = image.extent.shape
            turn = ExifTransform.upright(image.extent.orientation)
            height, width = turn.shape(stored)
            categories |= image.extent.categories
            planes = {
                (t, z): ids.image(f"{image.key} {t} {z}") for t, z in np.ndindex(frames, slices)
            }
            own = {"file_name": image.extent.name, "height": height, "width": width}
            series = {} if image.series is None else {"series": image.series}
            entries += [
                {"id": n, **own, "frame": t, "slice": z, **series} for (t, z), n in planes.items()
            ]
            for outline in image.outlines:
                name, image_id = (
                    outline.class_name or NO_CLASS,
                    planes[outline.frame, outline.slice],
                )
                entry = {
                    "id": ids.annotation(image_id, outline.id),
                    "image_id": image_id,
                    "category_id": categories.setdefault(name, max([0, *categories.values()]) + 1),
                    "object_id": outline.id,
                    "iscrowd": 0,
                } | _shape(_turned(outline, turn, stored), height, width)
                file.write(f"{separator}\n{_dumps(entry)}".encode())
                separator = ","
        others = {
            "images": entries,
            "categories": [{"id": n, "name": name} for name, n in categories.items()],
            "info": {"description": description},
            "licenses": [],
        }
        file.write(f"\n],\n{_dumps(others)[1:]}\n".encode())


def _free(wanted: int, limit: int, taken: set[int]) -> int:
    """Take the first free number from `wanted` on, counting round below `limit`."""
    if len(taken) == limit:
        raise InputError(f"A project's COCO file holds at most {limit:,} objects in one plane.")
    while (wanted := wanted % limit) in taken:
        wanted += 1
    taken.add(wanted)
    return wanted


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
