"""An object's pixels in one frame, which is a plane or a volume."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed, window_of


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
        return replace(self, window=self.window.moved(np.rint(by / self.spacing)))

    def around(self, distance: float, frame: tuple[int, ...]) -> Window:
        return self.window.grown(np.ceil(distance / self.spacing).astype(int), frame)

    def is_cut(self, frame: tuple[int, ...]) -> bool:
        """Whether the shape reaches the frame's edge along y or x."""
        starts, stops = self.window.starts[-2:], self.window.stops[-2:]
        return min(starts) <= 0 or bool(np.greater_equal(stops, frame[-2:]).any())

    def within(self, window: Window) -> Array:
        """The mask, placed in another window."""
        return placed(self.mask, self.window, window)

    def under(self, labels: Array) -> Array:
        """The values of a frame at the shape's pixels."""
        common = self.window.common(Window.whole(labels.shape))
        return labels[common.slices][self.within(common)] if common else labels.ravel()[:0]

    def overlap(self, other: "ObjectMask") -> int:
        common = self.window.common(other.window)
        return int(np.count_nonzero(self.within(common) & other.within(common))) if common else 0

    def iou(self, other: "ObjectMask") -> float:
        common = self.overlap(other)
        return common / (self.size + other.size - common)

    def covers(self, other: "ObjectMask") -> bool:
        """Whether two shapes share more than half of the smaller one."""
        return 2 * self.overlap(other) > min(self.size, other.size)

    def paint(self, labels: Array, value: int) -> None:
        if common := self.window.common(Window.whole(labels.shape)):
            labels[common.slices][self.within(common)] = value

    def depth(self, window: Window) -> Array:
        """Each pixel's distance from the outline, which is negative outside."""
        mask = self.within(window)
        if mask.all() or not mask.any():
            return np.full(window.shape, self.thickness if mask.any() else -np.inf)
        inside, outside = (ndimage.distance_transform_edt(m, self.spacing) for m in (mask, ~mask))
        return np.where(mask, inside - 0.5, 0.5 - outside)


def shapes_of(labels: Array, spacing: Array) -> dict[int, ObjectMask]:
    """The shape of each label. The labels count from 1, with few gaps."""
    return {
        label: ObjectMask(window_of(box), labels[box] == label, spacing)
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box
    }
