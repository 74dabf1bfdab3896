"""An object's pixels in one frame, which is a plane or a volume."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import add, lt
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of

_TILE = 64
"""The side of the squares by which an index files its shapes, in pixels."""
_Slices = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class ObjectMask:
    """An object's mask. Places and lengths are in units of `spacing`, whose finest step is 1."""

    window: Window
    """The bounding box, which may reach past the frame."""
    mask: Array
    spacing: Array

    @classmethod
    def of(cls, mask: Array, corner: tuple[int, ...], spacing: Array) -> Self:
        """Crop a non-empty `mask` whose first pixel lies at `corner`."""
        (box,) = ndimage.find_objects(mask.view(np.uint8))
        return cls(window_of(box).moved(corner), mask[box].copy(), spacing)

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.mask))

    @cached_property
    def centre(self) -> Array:
        inside = np.array([index.mean() for index in np.nonzero(self.mask)])
        return (inside + self.window.starts) * self.spacing

    @cached_property
    def radius(self) -> float:
        """The radius of a disc with the area of the shape's largest plane."""
        area = self.mask.sum(axis=(-2, -1)).max() * self.spacing[-2:].prod()
        return float(np.sqrt(area / np.pi))

    @cached_property
    def thickness(self) -> float:
        """The radius of the largest disc within the shape's largest plane."""
        planes = self.mask.reshape(-1, *self.mask.shape[-2:])
        widest = np.pad(planes[planes.sum(axis=(1, 2)).argmax()], 1)
        return float(ndimage.distance_transform_edt(widest, self.spacing[-2:]).max())

    def moved(self, by: Array) -> Self:
        shape = type(self)(self.window.moved(np.rint(by / self.spacing)), self.mask, self.spacing)
        known = vars(self).keys() & {"size", "radius", "thickness"}
        vars(shape).update({name: vars(self)[name] for name in known})
        return shape

    def around(self, distance: float, frame: tuple[int, ...]) -> Window:
        margins = [math.ceil(distance / step) for step in self.spacing.tolist()]
        starts = tuple(max(a - n, 0) for a, n in zip(self.window.starts, margins, strict=True))
        return Window(starts, tuple(map(min, map(add, self.window.stops, margins), frame)))

    def is_cut(self, frame: tuple[int, ...]) -> bool:
        """Whether the shape reaches the frame's edge along y or x."""
        starts, stops = self.window.starts[-2:], self.window.stops[-2:]
        return min(starts) <= 0 or bool(np.greater_equal(stops, frame[-2:]).any())

    def within(self, window: Window) -> Array:
        """The mask, placed in another window."""
        mask = np.zeros(window.shape, bool)
        own, theirs = _shared(self.window, window)
        mask[theirs] = self.mask[own]
        return mask

    def under(self, labels: Array) -> Array:
        """The values of a frame at the shape's pixels."""
        own, theirs = _shared(self.window, Window.whole(labels.shape))
        return np.asarray(labels[theirs][self.mask[own]])

    def overlap(self, other: "ObjectMask") -> int:
        own, theirs = _shared(self.window, other.window)
        return int(np.count_nonzero(self.mask[own] & other.mask[theirs]))

    def iou(self, other: "ObjectMask") -> float:
        common = self.overlap(other)
        return common / (self.size + other.size - common)

    def covers(self, other: "ObjectMask") -> bool:
        """Whether two shapes share more than half of the smaller one."""
        return 2 * self.overlap(other) > min(self.size, other.size)

    def paint(self, labels: Array, value: int) -> None:
        own, theirs = _shared(self.window, Window.whole(labels.shape))
        labels[theirs][self.mask[own]] = value

    def depth(self, window: Window) -> Array:
        """Each pixel's distance from the outline, which is negative outside."""
        mask = self.within(window)
        if mask.all() or not mask.any():
            return np.full(window.shape, self.thickness if mask.any() else -np.inf)
        inside, outside = (ndimage.distance_transform_edt(m, self.spacing) for m in (mask, ~mask))
        return np.where(mask, inside - 0.5, 0.5 - outside)


def _shared(one: Window, other: Window) -> tuple[_Slices, _Slices]:
    """The slices of each window that select what they share. Numpy is slow on so few numbers."""
    own, theirs = [], []
    for a, b, c, d in zip(one.starts, one.stops, other.starts, other.stops, strict=True):
        start = max(a, c)
        stop = max(start, min(b, d))
        own.append(slice(start - a, stop - a))
        theirs.append(slice(start - c, stop - c))
    return tuple(own), tuple(theirs)


class ShapeIndex:
    """Shapes that are filed by their place, so that a search costs the same for any number."""

    def __init__(self, shapes: Iterable[ObjectMask] = ()) -> None:
        self.shapes: list[ObjectMask] = []
        self._tiles: dict[tuple[int, ...], list[int]] = {}
        for shape in shapes:
            self.add(shape)

    def add(self, shape: ObjectMask) -> None:
        for tile in _tiles_of(shape.window):
            self._tiles.setdefault(tile, []).append(len(self.shapes))
        self.shapes.append(shape)

    def indices(self, window: Window) -> list[int]:
        """The positions of the shapes whose boxes meet a window, in the order of their adding."""
        filed = {n for tile in _tiles_of(window) for n in self._tiles.get(tile, ())}
        return [n for n in sorted(filed) if _meet(self.shapes[n].window, window)]

    def near(self, window: Window) -> list[ObjectMask]:
        return [self.shapes[n] for n in self.indices(window)]

    def covering(self, shape: ObjectMask) -> list[int]:
        """The positions of the shapes that cover a shape."""
        return [n for n in self.indices(shape.window) if self.shapes[n].covers(shape)]


def _tiles_of(window: Window) -> Iterator[tuple[int, ...]]:
    spans = zip(window.starts[-2:], window.stops[-2:], strict=True)
    return product(*(range(start // _TILE, (stop - 1) // _TILE + 1) for start, stop in spans))


def _meet(one: Window, other: Window) -> bool:
    return all(map(lt, one.starts + other.starts, other.stops + one.stops))


def shapes_of(labels: Array, spacing: Array) -> dict[int, ObjectMask]:
    """The shape of each label. The labels count from 1, with few gaps."""
    return {
        label: ObjectMask(window_of(box), labels[box] == label, spacing)
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box
    }
