"""The window of a plane that SAM looks at. It sees 256 cells across, whatever the window's size."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.engine.compiled import Array

CELLS = 256
_LEAST = 512
"""In pixels. A closer look shows SAM nothing more."""
_ROOM = 4
"""A closer view is at least this many times as wide as its object."""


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
        corner = np.round(((low + high) / side - 1)) * (side // 2)
        corner = np.clip(corner, 0, plane - shape).astype(int)
        return cls(tuple(corner.tolist()), tuple(shape.tolist()))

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
