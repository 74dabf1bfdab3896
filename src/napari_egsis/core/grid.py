"""Which of an image's pixels a labels array covers. Axes are the image's, without RGB."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window


@dataclass(frozen=True)
class Grid:
    level: int
    window: tuple[tuple[int, int], ...]
    """The start and stop along each axis, in the level's pixels."""
    channel_axis: int | None
    fixed: frozenset[int] = frozenset()
    """Axes that are held at one index."""
    samples: int = 3
    """How many of an RGBA layer's four samples are data. The fourth is usually alpha."""

    @classmethod
    def whole(
        cls, shapes: Sequence[tuple[int, ...]], level: int, channel_axis: int | None, samples: int
    ) -> Self:
        """The grid of a whole level, given each level's shape."""
        shape = shapes[level]
        axis = channel_axis if len(shape) > max(2, channel_axis or 0) else None
        space = [a for a in range(len(shape)) if a != axis]
        single = [a for a in space if shapes[0][a] == 1][: len(space) - 2]
        return cls(level, tuple((0, n) for n in shape), axis, frozenset(single), samples)

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(*span) for span in self.window)

    @property
    def axes(self) -> range:
        """The axes of labels: a leading channel axis is dropped, and any other has one entry."""
        return range(self.channel_axis == 0, len(self.window))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(1 if a == self.channel_axis else self._length(a) for a in self.axes)

    @property
    def corner(self) -> tuple[int, ...]:
        """Where the grid's labels start within the labels of the whole level."""
        return tuple(0 if a == self.channel_axis else self.window[a][0] for a in self.axes)

    @property
    def labels_window(self) -> Window:
        """Where the grid's labels lie in a label store."""
        return Window.whole(self.shape).moved(self.corner)

    @property
    def space(self) -> list[int]:
        """The axes that are segmented together."""
        return [a for a in self.axes if a != self.channel_axis and a not in self.fixed]

    @property
    def space_shape(self) -> tuple[int, ...]:
        return tuple(map(self._length, self.space))

    def at(self, indices: Mapping[int, int]) -> Self:
        """The part in which some axes are held at indices of the level."""
        window = tuple(
            (indices[a], indices[a] + 1) if a in indices else span
            for a, span in enumerate(self.window)
        )
        return replace(self, window=window, fixed=self.fixed | set(indices))

    def parts(self, free: Collection[int]) -> list[Self]:
        """Every plane or volume along the `free` axes."""
        held = [a for a in self.space if a not in free]
        return [
            self.at(dict(zip(held, index, strict=True)))
            for index in product(*(range(*self.window[a]) for a in held))
        ]

    def holding(self, labels: Window) -> Self:
        """The grid for a window of the whole level's labels."""
        spans = dict(zip(self.axes, zip(labels.starts, labels.stops, strict=True), strict=True))
        window = (spans[a] if a in self.space else span for a, span in enumerate(self.window))
        return replace(self, window=tuple(window))

    def covers(self, other: Self) -> bool:
        pairs = zip(self.window, other.window, strict=True)
        return all(own[0] <= span[0] and span[1] <= own[1] for own, span in pairs)

    def joined(self, labels: Array) -> Array:
        """Reshape labels to this grid. Labels with the image's channels are merged by maximum."""
        whole = tuple(map(self._length, range(len(self.window))))
        if self.channel_axis is not None and labels.shape == whole:
            labels = labels.max(axis=self.channel_axis)
        return labels.reshape(self.shape)

    def index(self, part: Self) -> tuple[slice, ...]:
        """Where a part lies in an array of this grid's shape."""
        starts = (part.window[a][0] - self.window[a][0] for a in self.axes)
        return tuple(slice(start, start + n) for start, n in zip(starts, part.shape, strict=True))

    def view(self, array: Any) -> Any:
        """This window of an image's array as (channel, *space). A dask array stays lazy."""
        index = self.slices
        rgb = len(array.shape) > len(index)
        pixels = array[index + (slice(self.samples),) * rgb]
        if not hasattr(pixels, "dask"):
            pixels = np.asarray(pixels)
        channels = [a for a in (self.channel_axis, len(index) if rgb else None) if a is not None]
        pixels = pixels.transpose(channels + [a for a in range(pixels.ndim) if a not in channels])
        held = (
            0 if a in self.fixed else slice(None) for a in range(len(index)) if a not in channels
        )
        pixels = pixels[(*[slice(None)] * len(channels), *held)]
        return pixels if len(channels) == 1 else pixels.reshape(-1, *self.space_shape)

    def _length(self, axis: int) -> int:
        return self.window[axis][1] - self.window[axis][0]
