"""The coarse grid on which a network sees part of a plane, and the way back to the pixels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.compiled import kernel
from napari_egsis.engine.runs import Runs


@dataclass(frozen=True, eq=False)
class WorkingGrid:
    """Cells of `steps` pixels from a `corner` on. Past the plane's border, the border repeats."""

    corner: Array
    steps: Array
    shape: tuple[int, ...]
    plane: tuple[int, ...]

    @classmethod
    def around(cls, window: Window, steps: Array, shape: Array, plane: tuple[int, ...]) -> Self:
        """The grid that has the `window` in its middle."""
        corner = (np.add(window.starts, window.stops) - steps * shape) // 2
        return cls(corner, steps, tuple(shape.tolist()), plane)

    def places(self, axis: int, count: int = 1) -> Array:
        """The (cell, sample) pixel coordinates of `count` even samples of each cell."""
        within = (np.arange(count) + 0.5) * self.steps[axis] // count
        firsts = self.corner[axis] + self.steps[axis] * np.arange(self.shape[axis])
        return (firsts[:, None] + within.astype(np.int64)).clip(0, self.plane[axis] - 1)

    def sample(self, plane: Array) -> Array:
        """The value of a (y, x) plane in the middle of each cell."""
        return plane.reshape(-1).take(self.places(0) * self.plane[1] + self.places(1).T)

    def colors(self, colors: Array, samples: int = 4) -> Array:
        """Average (channel, 1, y, x) colors in each cell, over up to `samples` pixels per axis."""
        rows, columns = (self.places(a, min(int(self.steps[a]), samples)) for a in range(2))
        means = np.zeros((len(colors), 1, *self.shape), np.float32)
        _average(colors, rows, columns, means)
        return means

    def votes(self, runs: Runs, weights: Array) -> Array:
        """For each cell, the summed weights of the runs that pass through it."""
        (height, width), (top, left), (down, across) = self.shape, self.corner, self.steps
        rows = ((runs.rows - top) // down).clip(-1, height) + 1
        ends = (runs.starts - left) // across, (runs.stops - 1 - left) // across + 1
        starts, stops = (rows * (width + 1) + end.clip(0, width) for end in ends)
        size = (height + 2) * (width + 1)
        changes = np.bincount(np.append(starts, stops), np.append(weights, -weights), size)
        votes = changes.cumsum().reshape(height + 2, -1)[1:-1]
        for axis in range(2):
            cells = (self.places(axis)[:, 0] - self.corner[axis]) // self.steps[axis]
            votes = votes.take(cells.clip(0, self.shape[axis] - 1), axis)
        return votes

    def inside(self) -> Array:
        """A mask of the cells that hold pixels of the plane."""
        firsts = (self.corner[a] + self.steps[a] * np.arange(self.shape[a]) for a in range(2))
        held = (
            (at > -s) & (at < n) for at, s, n in zip(firsts, self.steps, self.plane, strict=True)
        )
        return np.logical_and.outer(*held)

    def spread(self, cells: Array, window: Window) -> Array:
        """Interpolate the cells' values linearly at the pixels of a window."""
        for axis, (start, stop) in enumerate(zip(window.starts, window.stops, strict=True)):
            places = (np.arange(start, stop) + 0.5 - self.corner[axis]) / self.steps[axis] - 0.5
            cells = interpolated(cells, places, axis - 2)
        return cells

    def window_of(self, cells: Window) -> Window:
        """The pixels of these cells that lie in the plane."""
        return cells.scaled(self.steps).moved(self.corner).grown(0, self.plane)


def steps_for(step: float, spacing: Array) -> Array:
    """The pixels along each axis of a nearly square cell that is `step` of the finest wide."""
    return np.maximum(np.round(step * spacing.min() / spacing), 1).astype(np.int64)


@kernel
def _average(colors: Array, rows: Array, columns: Array, means: Array) -> None:
    share = np.float32(1 / (rows.shape[1] * columns.shape[1]))
    for c in range(len(colors)):
        for y in range(len(rows)):
            for i in range(rows.shape[1]):
                row = np.uint64(rows[y, i])
                for j in range(columns.shape[1]):
                    for x in range(len(columns)):
                        means[c, 0, y, x] += share * colors[c, 0, row, np.uint64(columns[x, j])]
