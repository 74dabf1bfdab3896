"""One set's labels on an image, as another set reads them: at any level, and in any window."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.window import Window, placed
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of
from napari_egsis.io.source.chunks import FileChunkCache
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.options import ANY_CLASS
from napari_egsis.workflows.exports.contents import (
    as_kept,
    has_regions,
    region_names,
    source_of_regions,
)


@dataclass(frozen=True, eq=False)
class SetLabels:
    """The axes are those of a result: T, Z, Y and X, without a T or a Z of length one."""

    labels: Any
    """A numpy or dask array or, to go to a worker, a `LabelStore`."""
    window: Window
    """Where the labels lie in their level. Beyond it, the set has nothing."""
    shape: tuple[int, ...]
    """The shape of that level."""
    ids: Array | None = None
    """The labels that count, if not all do."""

    @classmethod
    def whole(cls, labels: Any) -> Self:
        return cls(labels, Window.whole(labels.shape), tuple(labels.shape))

    @classmethod
    def on_grid(cls, labels: Any, image: LazyImage, grid: Grid) -> Self:
        """From labels in a grid's shape."""
        window, shape, order = _arrangement(image, grid)
        return cls(labels.transpose(order).reshape(window.shape), window, shape)

    @classmethod
    def of(cls, annotation: Annotation, project: Snapshot, class_id: int = ANY_CLASS) -> Self:
        """An annotation's objects or regions, or those of one class."""
        if has_regions(annotation):
            labels = source_of_regions(annotation).labels()
            classes = {label: label for label in region_names(annotation, project)}
        else:
            objects = as_kept(annotation).objects
            labels = objects.labels.read()
            classes = {number: row.class_id for number, row in objects.rows.items()}
        own = cls.on_grid(labels, LazyImage.of(annotation), annotation.grid)
        if class_id == ANY_CLASS and not has_regions(annotation):
            return own
        return own.only([n for n, label in classes.items() if class_id in (ANY_CLASS, label)])

    def only(self, ids: Collection[int]) -> Self:
        return replace(self, ids=np.array(sorted(ids), np.uint64))

    def packed(self) -> Self:
        return replace(self, labels=LabelStore.of(self.read(self.window, self.shape)), ids=None)

    @property
    def checksum(self) -> str:
        """A checksum of labels that are `packed`."""
        return checksum_of(self.labels.checksum, self.window, self.shape)

    def read(self, window: Window, shape: tuple[int, ...]) -> Array:
        """The labels under the middle of each pixel, in a window of the level of this `shape`."""
        if len(shape) != len(self.shape):
            raise InputError("The two sets take the image with different axes. Make those equal.")
        if tuple(shape) == self.shape:
            return self._read(window)
        spans = zip(window.starts, window.stops, self.shape, shape, strict=True)
        indices = [(2 * np.arange(a, b) + 1) * own // (2 * other) for a, b, own, other in spans]
        near = Window.of([one[0] for one in indices], [one[-1] + 1 for one in indices])
        return self._read(near)[np.ix_(*(one - one[0] for one in indices))]

    def under(self, image: LazyImage, grid: Grid) -> Array:
        """The labels on another grid of the image, in that grid's shape."""
        window, shape, order = _arrangement(image, grid)
        labels = self.read(window, shape).reshape(np.take(grid.shape, order))
        return labels.transpose(np.argsort(order))

    def _read(self, window: Window) -> Array:
        if not (common := window.common(self.window)):
            return np.zeros(window.shape, np.uint8)
        own = common.moved(np.negative(self.window.starts))
        if isinstance(self.labels, LabelStore):
            labels = self.labels.read(own)
        elif isinstance(self.labels, np.ndarray):
            labels = self.labels[own.slices]
        else:
            labels = self._chunks[(0, *own.slices)]
        if self.ids is not None:
            labels = labels * np.isin(labels, self.ids.astype(labels.dtype))
        return labels if common == window else placed(labels, common, window)

    @cached_property
    def _chunks(self) -> FileChunkCache:
        return FileChunkCache(self.labels[None], "A result")


def _arrangement(image: LazyImage, grid: Grid) -> tuple[Window, tuple[int, ...], list[int]]:
    """A grid's window and its level's shape as in a result, and the order of its labels' axes."""
    names, finest = image.geometry.names, image.shapes[0]
    long = [a for a in grid.axes if a != grid.channel_axis and (finest[a] > 1 or names[a] in "YX")]
    long.sort(key=lambda a: "TZYX".find(names[a]))
    order = [grid.axes.index(a) for a in dict.fromkeys([*long, *grid.axes])]
    window = Window.of(*zip(*(grid.window[a] for a in long), strict=True))
    return window, tuple(image.shapes[grid.level][a] for a in long), order
