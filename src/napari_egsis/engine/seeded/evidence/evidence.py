"""Evidence: the common form in which seeds, boxes and masks reach the solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array

PixelOdds = Callable[[Array, Array], Array]
"""Takes flat pixel indices and a class for each, and returns that class's log-odds there."""


@dataclass(frozen=True)
class Evidence:
    """What one source says about the classes. Only differences between their log-odds count."""

    sources: Array
    """How firmly each (class, vertex) is seeded, from 0 to 1. Particles are born there."""
    odds: Array | float = 0.0
    """The (class, vertex) log-odds."""
    pixel_odds: tuple[PixelOdds, ...] = ()
    """Log-odds per pixel, which only the refinement of the outline uses."""
    fixed: Array | None = None
    """A (z, y, x) uint16 image: 1 + the class of each pixel whose label is fixed, else 0."""

    def __add__(self, other: "Evidence") -> "Evidence":
        """Add the log-odds. Where both seed a vertex or fix a pixel, `self` takes precedence."""
        fixed = other.fixed if self.fixed is None else self.fixed
        if self.fixed is not None and other.fixed is not None:
            fixed = np.where(self.fixed, self.fixed, other.fixed)
        sources = np.where(self.sources.any(axis=0), self.sources, other.sources)
        return Evidence(sources, self.odds + other.odds, self.pixel_odds + other.pixel_odds, fixed)
