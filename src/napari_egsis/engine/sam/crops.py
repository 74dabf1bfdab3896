"""The crop of a plane that SAM is run on. Its masks have 256 × 256 cells for any size of crop."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.masks import bounds

CELLS = 256
_MIN_SIDE = 512
"""A crop of fewer pixels across would show SAM no more detail."""
_CONTEXT = 4
"""A crop around an object is at least this many times as wide as the object."""
_MAX_RATIO = 16
"""An object is too small for a crop that is this many times as wide."""


def ends_of(mask: Array) -> Array:
    """The first and the last row and column of a mask, as (end, yx)."""
    box = bounds(mask)
    return np.array([box.starts, np.subtract(box.stops, 1)])


@dataclass(frozen=True)
class Crop:
    corner: tuple[int, int]
    shape: tuple[int, int]

    @classmethod
    def whole(cls, plane: Array) -> Self:
        return cls((0, 0), tuple(plane.tolist()))

    @classmethod
    def around(cls, low: Array, high: Array, plane: Array) -> Self:
        """A square from a fixed pyramid, so that neighbors and corrections share an embedding."""
        side = _MIN_SIDE
        while side < _CONTEXT * (high - low).max():
            side *= 2
        shape = np.minimum(side, plane)
        corner = np.round((low + high) / side - 1) * (side // 2)
        corner = np.clip(corner, 0, plane - shape).astype(int)
        return cls(tuple(corner.tolist()), tuple(shape.tolist()))

    @property
    def side(self) -> int:
        return max(self.shape)

    def better(self, found: Array, plane: Array) -> "Crop":
        """A wider crop if this one cuts off the cells `found`, or a closer one if they are few."""
        if not found.any():
            return self
        ends = ends_of(found)
        low, high = self.pixels(ends)
        inner = np.array([self.corner, plane - self.corner - self.shape]) > 0
        if (inner & (ends == [[0], [CELLS - 1]])).any():
            return Crop.around(low - self.side / _CONTEXT, high + self.side / _CONTEXT, plane)
        is_small = (high - low).max() < self.side / _MAX_RATIO
        return self.closer(low, high, plane) if is_small else self

    def closer(self, low: Array, high: Array, plane: Array) -> "Crop":
        """The crop from `low` to `high` if that is at most half as wide, and else this one."""
        other = Crop.around(low, high, plane)
        return other if 2 * other.side <= self.side else self

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(at, at + n) for at, n in zip(self.corner, self.shape, strict=True))

    def places(self, pixels: Array) -> Array:
        """Convert (pixel, yx) to coordinates that run from 0 to 1 across the crop."""
        return (pixels + 0.5 - self.corner) / self.shape

    def holds(self, pixels: Array) -> Array:
        y, x = np.abs(self.places(pixels) - 0.5).T
        return np.asarray((y < 0.5) & (x < 0.5))

    def pixels(self, cells: Array) -> Array:
        """Convert (cell, yx) to the pixel coordinates of the cells' centres."""
        return (cells + 0.5) / CELLS * self.shape + self.corner - 0.5

    def sample(self, plane: Array) -> Array:
        """Sample a plane at the centre of each cell."""
        rows, columns = self.pixels(np.arange(CELLS)[:, None]).round().astype(np.intp).T
        return plane.take(rows, axis=0).take(columns, axis=1)

    def read(self, cells: Array, pixels: Array) -> Array:
        """Interpolate (y, x) `cells` bilinearly at (pixel, yx)."""
        y, x = np.clip(self.places(pixels) * CELLS - 0.5, 0, CELLS - 1.001).astype(np.float32).T
        at = y.astype(np.intp) * CELLS + x.astype(np.intp)
        y, x = y - np.floor(y), x - np.floor(x)
        upper, lower = (cells.take(i) * (1 - x) + cells.take(i + 1) * x for i in (at, at + CELLS))
        return upper * (1 - y) + lower * y
