"""What the painted examples tell of the objects, and what the user asks of their parting."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

_SPECK = 0.3
"""Without a least size, an object must hold a ball of this share of the painted ones' radius."""
SADDLE, _SADDLE_RANGE = 0.65, 0.33


@dataclass(frozen=True)
class Morphology:
    radius: float
    """Of the largest ball in a usual painted object of the smallest kind, in the finest steps."""
    length: float
    """Of a usual stroke, in radii. Objects are at least so long."""
    mixtures: tuple[tuple[float, ...], ...]
    """For each class of objects, the weights of the channels that make it bright."""
    parting: float = 0.0
    min_size: int = 0
    larger: tuple[float, ...] = ()
    """Further radii, ascending, if the painted objects differ much in size."""

    @property
    def factors(self) -> tuple[float, ...]:
        """The `larger` radii, in units of the smallest."""
        return tuple(radius / self.radius for radius in self.larger)

    @property
    def saddle(self) -> float:
        """Two peaks are one object if their pass has this share of the lower one's height."""
        return SADDLE + self.parting * (_SADDLE_RANGE if self.parting > 0 else SADDLE)

    def least_pixels(self, spacing: tuple[float, ...]) -> float:
        """On a grid of that relative `spacing`, which is infinite along z for a plane."""
        if self.min_size:
            return self.min_size
        return ball_pixels([_SPECK * self.radius / step for step in spacing])


def ball_pixels(radii: Iterable[float]) -> float:
    """Of a ball with these radii in pixels along z, y and x. It fills one slice at least."""
    depth, height, width = radii
    return math.pi * height * width * max(4 / 3 * depth, 1)
