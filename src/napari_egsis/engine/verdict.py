"""What either method decides, at the working resolution."""

from collections.abc import Callable
from dataclasses import dataclass

from napari_egsis.engine.compiled import Array


@dataclass(frozen=True)
class Verdict:
    classes: Array
    """(z, y, x) uint16, from 0."""
    shares: Array
    """(class, vertex) probabilities."""
    history: Callable[[], Array] | None = None
    """Gives (step, vertex): 1 + the class that holds the vertex after each LCU step, or 0."""
