"""Boxes of pixels, along z, y and x."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array


@dataclass(frozen=True)
class Window:
    starts: tuple[int, ...]
    stops: tuple[int, ...]

    @classmethod
    def of(cls, starts: Any, stops: Any) -> Self:
        return cls(tuple(map(int, starts)), tuple(map(int, stops)))

    @classmethod
    def whole(cls, shape: Sequence[int]) -> Self:
        return cls.of([0] * len(shape), shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(stop - start for start, stop in zip(self.starts, self.stops, strict=True))

    @property
    def slices(self) -> tuple[Any, ...]:
        return tuple(map(slice, self.starts, self.stops))

    def within(self, outer: "Window") -> tuple[Any, ...]:
        """The slices that select this window from an array of the `outer` window."""
        return self.moved(np.negative(outer.starts)).slices

    def moved(self, by: Any) -> Self:
        return self.of(np.add(self.starts, by), np.add(self.stops, by))

    def grown(self, margin: Any, shape: Sequence[int], multiple: Any = 1) -> Self:
        """Add a margin and round out to a `multiple`, so that blocks fall as in the whole image."""
        starts = np.subtract(self.starts, margin) // multiple * multiple
        stops = -(-np.add(self.stops, margin) // multiple) * multiple
        return self.of(np.maximum(starts, 0), np.minimum(stops, shape))

    def scaled(self, factors: Any) -> Self:
        """The window that covers this one on a grid with `factors` times as many pixels."""
        return self.of(
            np.floor(np.multiply(self.starts, factors)), np.ceil(np.multiply(self.stops, factors))
        )

    def common(self, other: "Window") -> Self | None:
        starts, stops = np.maximum(self.starts, other.starts), np.minimum(self.stops, other.stops)
        return self.of(starts, stops) if (starts < stops).all() else None

    def tiles(self, size: Sequence[int]) -> Iterator[Self]:
        for starts in product(*map(range, self.starts, self.stops, size)):
            yield self.of(starts, np.minimum(np.add(starts, size), self.stops))


def window_of(area: tuple[slice, ...]) -> Window:
    return Window.of([side.start for side in area], [side.stop for side in area])


def placed(values: Array, have: Window, want: Window, fill: float = 0) -> Array:
    """Crop or pad `values` from the window `have` to the window `want`."""
    out = np.full(want.shape, fill, values.dtype)
    if common := have.common(want):
        out[common.within(want)] = values[common.within(have)]
    return out
