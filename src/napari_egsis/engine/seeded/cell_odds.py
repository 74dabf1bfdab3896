"""A network's answer for an object inside an outer class, and the solution that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.upsampling import SURE, upsampled
from napari_egsis.engine.seeded.working_grid import WorkingGrid
from napari_egsis.engine.seeds import Seeds

_LEVELS = np.linspace(-SURE, SURE, 255)
"""The log-odds that a solution's probabilities are rounded to."""


@dataclass(frozen=True, eq=False)
class CellOdds:
    outer: int
    """The class that surrounds the others."""
    window: Window
    """A window that holds every pixel without a seed."""
    grid: WorkingGrid
    means: Array
    odds: Array
    """The log-odds that each cell of the grid, with those mean colors, lies inside."""

    def at_pixels(self) -> Array:
        """The log-odds of each pixel of the window."""
        return self.grid.spread(self.odds.clip(-SURE, SURE), self.window)

    def solution(self, seeds: Seeds, colors: Array, *, refine: bool) -> Solution:
        """The result for seeds of two classes."""
        classes, marks = seeds.marks - np.uint16(1), seeds.marks[0, *self.window.slices]
        known = (marks > 0).view(np.int8) - 2 * (marks == self.outer + 1).view(np.int8)
        if refine:
            inside = upsampled(self.grid, self.odds, self.means, colors, self.window, known)
        else:
            inside = np.where(known, known, self.at_pixels()) > 0
        classes[0, *self.window.slices] = inside ^ bool(self.outer)
        shares = expit(np.outer([1, -1] if self.outer else [-1, 1], _LEVELS))
        return Solution(seeds.named(classes), seeds.ids, lambda: seeds.marks, shares, self._columns)

    def _columns(self, pick: Callable[[Array], Array]) -> Array:
        return pick(self._levels)

    @cached_property
    def _levels(self) -> Array:
        levels = np.zeros(self.grid.plane, np.uint8)
        levels[self.window.slices] = (self.at_pixels() + SURE) / (_LEVELS[1] - _LEVELS[0]) + 0.5
        return levels
