"""What the user has said of an image, and the sizes and strokes that follow from that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.seeds import BACKGROUND, OBJECT

_CORE = 0.4
"""An object serves the regression as a stroke where it is deeper than this share of its radius."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """The labels on a plane or a volume, or on the part of it that starts at `corner`."""

    image: ClassifierImage
    seeds: Array
    """The (z, y, x) class ids, and 0 where nothing is known. They do not count under objects."""
    objects: Array | None = None
    """An id for each object whose whole outline is known, and 0 where nothing is known."""
    classes: Mapping[int, int] = field(default_factory=dict)
    """The classes of the objects, as far as they are known."""
    corner: tuple[int, ...] = (0, 0, 0)

    @property
    def window(self) -> Window:
        return Window.whole(self.seeds.shape).moved(self.corner)

    @cached_property
    def numbered(self) -> tuple[Array, Array]:
        """The objects numbered from 1, and the id of each number."""
        if self.objects is None:
            return np.zeros(self.seeds.shape, np.uint8), np.zeros(1, int)
        ids = np.union1d(self.objects[self.objects > 0], np.zeros(1, self.objects.dtype))
        return ids.searchsorted(self.objects).astype(np.int32), ids

    @property
    def count(self) -> int:
        return len(self.numbered[1]) - 1

    @cached_property
    def centres(self) -> Array:
        """The (object, 3) middles of the objects' boxes, in the whole image."""
        boxes = ndimage.find_objects(self.numbered[0])
        middles = [[(span.start + span.stop) // 2 for span in box] for box in boxes]
        return np.array(middles, int).reshape(-1, 3) + self.corner

    def cropped(self, window: Window) -> "LabelledImage":
        """The labels in a window of the image, which may reach beyond this part."""
        seeds = placed(self.seeds, self.window, window)
        objects = None if self.objects is None else placed(self.objects, self.window, window)
        return replace(self, seeds=seeds, objects=objects, corner=window.starts)

    @cached_property
    def class_ids(self) -> frozenset[int]:
        """The classes that the seeds and the objects are known to have."""
        return frozenset([*np.unique(self.seeds[self.seeds > 0]).tolist(), *self.classes.values()])

    @property
    def background(self) -> Array:
        return (self.seeds == BACKGROUND) & (self.numbered[0] == 0)

    @property
    def is_complete(self) -> bool:
        return bool(((self.numbered[0] > 0) | self.background).all())

    @cached_property
    def shapes(self) -> Array:
        """Each object's inner radius, length and size. The first two are of its largest slice."""
        found = np.zeros((self.count, 3))
        for number, _, mask in masks_of(self.numbered[0]):
            plane = mask[mask.sum(axis=(1, 2)).argmax()]
            radius = ndimage.distance_transform_edt(np.pad(plane, 1)).max()
            found[number - 1] = (
                radius,
                np.hypot(*np.ptp(np.argwhere(plane), axis=0)) + 1,
                mask.sum(),
            )
        return found

    def example(self, classes: Sequence[int], *, borders: bool) -> Example:
        """The labels as strokes, for the regression. `classes` are those of all the objects.

        With `borders`, the outlines of the objects stand for the background.
        """
        numbers, ids = self.numbered
        if not self.count:
            return Example(self.image, self.seeds, self.corner)
        seeds = np.where(numbers, 0, self.seeds).astype(
            np.result_type(self.seeds, np.min_scalar_type(max(classes)))
        )
        for number, box, mask in masks_of(numbers):
            frame = np.pad(mask, [(0, 0), (1, 1), (1, 1)])
            depth = ndimage.distance_transform_edt(frame, (1e6, 1, 1))[:, 1:-1, 1:-1]
            if borders:
                seeds[box][depth == 1] = BACKGROUND
            unknown = classes[0] if len(classes) == 1 else 0
            seeds[box][depth > _CORE * depth.max()] = self.classes.get(int(ids[number]), unknown)
        return Example(self.image, seeds, self.corner)

    def thicknesses(self) -> dict[int, float]:
        """The half-width of each class that is labelled up to its border with another one."""
        plane, found = self.seeds[np.count_nonzero(self.seeds, axis=(1, 2)).argmax()], {}
        for class_id in np.unique(plane[plane > 0]).tolist():
            own, others = plane == class_id, (plane != class_id) & (plane > 0)
            rim = ndimage.binary_dilation(own) & ~own
            if np.count_nonzero(rim & others) > np.count_nonzero(rim) / 2:
                depth = ndimage.distance_transform_edt(~others) * own
                found[class_id] = float(np.quantile(depth[own], 0.9))
        return found


def object_classes(images: Sequence[LabelledImage]) -> list[int]:
    """The classes that the objects and the dabs have, in ascending order."""
    return sorted({n for one in images for n in one.class_ids} - {BACKGROUND}) or [OBJECT]


def masks_of(numbers: Array, margin: int = 0) -> Iterator[tuple[int, tuple[slice, ...], Array]]:
    """Each object's number, its box with a margin, and its mask in that box."""
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box:
            wide = tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in box)
            yield number, wide, numbers[wide] == number
