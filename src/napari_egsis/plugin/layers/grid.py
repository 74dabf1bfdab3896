"""Which of an image layer's pixels a labels array covers. Axes are the image layer's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from napari_egsis.engine.compiled import Array


@dataclass(frozen=True)
class Grid:
    level: int
    window: tuple[tuple[int, int], ...]
    """The start and stop along each axis, in the level's pixels."""
    channel_axis: int | None
    fixed: frozenset[int] = frozenset()
    """Axes that are held at one index."""
    samples: int = 3
    """How many of an RGBA layer's four count: the last is alpha, unless its file says otherwise."""

    @property
    def axes(self) -> range:
        """The axes of labels: a leading channel axis is dropped, and any other has one entry."""
        return range(self.channel_axis == 0, len(self.window))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(1 if a == self.channel_axis else self._length(a) for a in self.axes)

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

    def index(self, part: Self) -> tuple[slice, ...]:
        """Where a part lies in an array of this grid's shape."""
        starts = (part.window[a][0] - self.window[a][0] for a in self.axes)
        return tuple(slice(start, start + n) for start, n in zip(starts, part.shape, strict=True))

    def read(self, arrays: tuple[Any, ...]) -> Array:
        """This window of each layer's array, as (channel, *space)."""
        index, found = tuple(slice(*span) for span in self.window), []
        for array in arrays:
            rgb = len(array.shape) > len(index)
            pixels = np.asarray(array[index + (slice(self.samples),) * rgb])
            channels = [
                a for a in (self.channel_axis, len(index) if rgb else None) if a is not None
            ]
            found.append(
                np.moveaxis(pixels, channels, range(len(channels))).reshape(-1, *self.space_shape)
            )
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _length(self, axis: int) -> int:
        return self.window[axis][1] - self.window[axis][0]
