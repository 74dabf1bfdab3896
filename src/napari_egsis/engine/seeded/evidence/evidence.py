"""The one form in which anything that is known about the classes reaches the solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array

PixelOdds = Callable[[Array, Array], Array]
"""Given flat pixels and a class for each, the log-odds of that class there."""


@dataclass(frozen=True)
class Evidence:
    """What one witness says. Only the differences between classes' log-odds count."""

    sources: Array
    """(class, vertex), from 0 to 1: how firmly the class is held there. Particles start from it."""
    odds: Array | float = 0.0
    """(class, vertex) log-odds."""
    pixel_odds: tuple[PixelOdds, ...] = ()
    """For the outline, where more is known than a vertex can hold."""
    fixed: Array | None = None
    """(z, y, x) uint16: 1 + the class of each pixel that is settled, else 0."""

    def __add__(self, other: "Evidence") -> "Evidence":
        """Log-odds add. Where both hold a vertex or fix a pixel, the first has the last word."""
        fixed = other.fixed if self.fixed is None else self.fixed
        if self.fixed is not None and other.fixed is not None:
            fixed = np.where(self.fixed, self.fixed, other.fixed)
        sources = np.where(self.sources.any(axis=0), self.sources, other.sources)
        return Evidence(sources, self.odds + other.odds, self.pixel_odds + other.pixel_odds, fixed)
