"""The window of a plane that SAM looks at. It sees 256 cells across, whatever the window's size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array

CELLS = 256
_LEAST = 512
"""In pixels. A closer look shows SAM nothing more."""
_ROOM = 4
"""A closer view is at least this many times as wide as its object."""
_FEW = 16
"""An object is too small for a view that is this many times as wide."""


def ends_of(mask: Array) -> Array:
    """(end, yx): the first and the last row and column that hold any of it."""
    return np.transpose([np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0)])


@dataclass(frozen=True)
class View:
    corner: tuple[int, int]
    shape: tuple[int, int]

    @classmethod
    def around(cls, low: Array, high: Array, plane: Array) -> Self:
        """A square of a fixed pyramid, so that neighbors and corrections share an embedding."""
        side = _LEAST
        while side < _ROOM * (high - low).max():
            side *= 2
        shape = np.minimum(side, plane)
        corner = np.round((low + high) / side - 1) * (side // 2)
        corner = np.clip(corner, 0, plane - shape).astype(int)
        return cls(tuple(corner.tolist()), tuple(shape.tolist()))

    @property
    def side(self) -> int:
        return max(self.shape)

    def better(self, found: Array, plane: Array) -> "View":
        """A wider view if this one cuts off the cells `found`, or a closer one if they are few."""
        if not found.any():
            return self
        ends = ends_of(found)
        low, high = self.pixels(ends)
        inner = np.array([self.corner, plane - self.corner - self.shape]) > 0
        if (inner & (ends == [[0], [CELLS - 1]])).any():
            return View.around(low - self.side / _ROOM, high + self.side / _ROOM, plane)
        return self.closer(low, high, plane) if (high - low).max() < self.side / _FEW else self

    def closer(self, low: Array, high: Array, plane: Array) -> "View":
        """This view, unless one around those pixels is at most half as wide."""
        other = View.around(low, high, plane)
        return other if 2 * other.side <= self.side else self

    @property
    def slices(self) -> tuple[slice, ...]:
        return tuple(slice(at, at + n) for at, n in zip(self.corner, self.shape, strict=True))

    def places(self, pixels: Array) -> Array:
        """(pixel, yx) from 0 to 1, for those in the view."""
        return (pixels + 0.5 - self.corner) / self.shape

    def holds(self, pixels: Array) -> Array:
        return np.asarray((np.abs(self.places(pixels) - 0.5) < 0.5).all(axis=1))

    def pixels(self, cells: Array) -> Array:
        """The middles of (cell, yx)."""
        return (cells + 0.5) / CELLS * self.shape + self.corner - 0.5

    def sample(self, plane: Array) -> Array:
        """Its value in the middle of each cell."""
        rows, columns = self.pixels(np.arange(CELLS)[:, None]).round().astype(np.intp).T
        return plane.take(rows, axis=0).take(columns, axis=1)

    def read(self, cells: Array, pixels: Array) -> Array:
        """Interpolate (..., y, x) `cells` at (pixel, yx)."""
        y, x = np.clip(self.places(pixels) * CELLS - 0.5, 0, CELLS - 1.001).astype(np.float32).T
        flat, at = (
            cells.reshape(*cells.shape[:-2], -1),
            y.astype(np.intp) * CELLS + x.astype(np.intp),
        )
        y, x = y - np.floor(y), x - np.floor(x)
        upper, lower = (
            flat.take(row, axis=-1) * (1 - x) + flat.take(row + 1, axis=-1) * x
            for row in (at, at + CELLS)
        )
        return upper * (1 - y) + lower * y
