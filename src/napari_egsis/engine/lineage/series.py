"""The objects of all frames as arrays, with each frame's labels compressed beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from napari_egsis.core.arrays import Array, run_starts
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import Detections, Pixel
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.engine.tracking.shapes import ObjectMask

ReadImage = Callable[[int], Array]
"""Gives a frame's pixels, in one channel."""
_SAMPLE = 4096
"""A frame's background is measured on about this many pixels."""


class Columns(NamedTuple):
    """A frame's part of the arrays of `Series`."""

    label: Array
    kind: Array
    given: Array
    firm: Array
    size: Array
    centre: Array
    moments: Array
    box: Array
    cut: Array
    light: Array


class Frame(NamedTuple):
    """What is kept of a frame, so that a time-lapse need not fit in memory."""

    labels: LabelStore
    barred: LabelStore | None
    spacing: Array
    columns: Columns

    @classmethod
    def of(cls, found: Detections, spacing: Sequence[float] | None, image: Array | None) -> Self:
        steps = np.array(checked_spacing(spacing, found.labels.ndim))
        barred = None if found.barred is None else LabelStore.of(found.barred.view(np.uint8))
        columns = _measured(found, steps / steps.min(), image)
        return cls(LabelStore.of(found.labels), barred, steps / steps.min(), columns)


@dataclass(frozen=True, eq=False)
class Series:
    """A detection is an index into the arrays. Those of one frame lie together, by their label."""

    labels: Sequence[LabelStore]
    barred: Sequence[LabelStore | None]
    image: ReadImage | None
    spacing: Array
    """Its finest step is 1, which is the unit of all places."""
    frame: Array
    label: Array
    kind: Array
    """Each detection's class. With 0, it takes that of the track that it is linked to."""
    given: Array
    """The id of the accepted track that a detection is part of, or 0."""
    firm: Array
    """Whether the user has vouched for a detection, so that it is exactly one object."""
    size: Array
    centre: Array
    moments: Array
    """The covariance of each detection's pixels."""
    box: Array
    """The starts and the stops of each detection's bounding box."""
    cut: Array
    """Whether a detection reaches the frame's edge along y or x."""
    light: Array
    """The root mean square of the pixels above the frame's background, or 1 without an image."""

    @classmethod
    def of(cls, frames: Sequence[Frame], image: ReadImage | None) -> Self:
        labels, barred, spacings, columns = zip(*frames, strict=True)
        times = np.repeat(np.arange(len(frames)), [len(own.label) for own in columns])
        joined = map(np.concatenate, zip(*columns, strict=True))
        return cls(labels, barred, image, spacings[0], times, *joined)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def length(self) -> int:
        return len(self.labels)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels[0].shape

    @cached_property
    def starts(self) -> Array:
        """The first detection of each frame, and then the number of all."""
        return self.frame.searchsorted(np.arange(self.length + 1))

    @cached_property
    def radius(self) -> Array:
        """The radius of the disc or ball with a detection's moments."""
        ndim = len(self.shape)
        return np.sqrt(ndim + 2) * np.linalg.det(self.moments) ** (0.5 / ndim)

    def of_frame(self, time: int) -> Array:
        return np.arange(self.starts[time], self.starts[time + 1])

    def differ(self, first: Array, second: Array) -> Array:
        """Whether the detections of each pair have different classes."""
        kinds = self.kind[first], self.kind[second]
        return (kinds[0] != kinds[1]) & (np.minimum(*kinds) > 0)

    def mask(self, detection: int) -> ObjectMask:
        window = Window.of(*self.box[detection])
        labels = self.labels[self.frame[detection]].read(window)
        return ObjectMask(window, labels == self.label[detection], self.spacing)

    def middle(self, detection: int) -> Array:
        """The pixel of a detection that is nearest its centre."""
        shape = self.mask(detection)
        pixels = np.argwhere(shape.mask) + shape.window.starts
        return pixels[
            np.linalg.norm(pixels * self.spacing - self.centre[detection], axis=1).argmin()
        ]

    def at(self, time: int, pixel: Pixel) -> int:
        """The detection at a pixel of a frame, or -1."""
        label, own = self.labels[time].read(Window.of(pixel, np.add(pixel, 1))), self.of_frame(time)
        return int(own[self.label[own] == label.item()].max(initial=-1))


def _measured(found: Detections, spacing: Array, image: Array | None) -> Columns:
    """Measure a frame's objects by sums over their runs along x."""
    shape, flat = found.labels.shape, found.labels.reshape(-1)
    edges = np.union1d(run_starts(flat), np.arange(0, len(flat), shape[-1]))
    inside = flat[edges] > 0
    starts, lengths = edges[inside], np.diff(edges, append=len(flat))[inside]
    labels, owners = np.unique(flat[starts], return_inverse=True)

    def total(values: Array) -> Array:
        return np.bincount(owners, values, len(labels))

    size, index = total(lengths), np.array(np.unravel_index(starts, shape), float)
    box = np.tile(np.array([shape, [0] * len(shape)], np.int32), (len(labels), 1, 1))
    for axis, along in enumerate(index.astype(int)):
        np.minimum.at(box[:, 0, axis], owners, along)
        np.maximum.at(box[:, 1, axis], owners, along + (lengths if axis == len(shape) - 1 else 1))
    cut = ((box[:, 0] == 0) | (box[:, 1] == shape))[:, -2:].any(axis=1)
    index[-1] += (lengths - 1) / 2
    centre = np.array([total(lengths * along) / size for along in index])
    offsets = index - centre[:, owners]
    moments = np.array([[total(lengths * a * b) / size for a in offsets] for b in offsets]).T
    moments[:, -1, -1] += total(lengths * (lengths**2 - 1) / 12) / size
    moments = (moments + np.eye(len(shape)) / 12) * np.outer(spacing, spacing)
    light = np.ones(len(labels))
    if image is not None:
        values = np.nan_to_num(image.reshape(-1).astype(float), copy=False, posinf=0, neginf=0)
        step = len(flat) // _SAMPLE | 1
        between = values[::step][flat[::step] == 0]
        values -= np.median(between) if len(between) else 0
        light = np.sqrt(total(np.add.reduceat(values**2, edges)[inside]) / size)
    given = np.zeros(len(labels), np.uint64) if found.ids is None else found.ids[labels]
    firm = given > 0
    if found.dabs is not None:
        firm |= np.isin(labels, found.labels[found.dabs])
    shapes = size, centre.T * spacing, moments.astype(np.float32), box, cut
    return Columns(labels, found.classes[labels], given, firm, *shapes, light)
