"""What the painted examples tell of the objects, and what the user asks of their parting."""

import math
from dataclasses import dataclass

_SPECK = 0.3
"""Without a least size, an object must hold a ball of this share of the painted ones' radius."""
SADDLE, _SADDLE_RANGE = 0.65, 0.33


@dataclass(frozen=True)
class Morphology:
    radius: float
    """Of the largest ball in a usual painted object, in the finest steps."""
    length: float
    """Of a usual stroke, in radii. Objects are at least so long."""
    mixtures: tuple[tuple[float, ...], ...]
    """For each class of objects, the weights of the channels that make it bright."""
    parting: float = 0.0
    min_size: int = 0

    @property
    def saddle(self) -> float:
        """Two peaks are one object if their pass has this share of the lower one's height."""
        return SADDLE + self.parting * (_SADDLE_RANGE if self.parting > 0 else SADDLE)

    def least_pixels(self, spacing: tuple[float, ...]) -> float:
        """On a grid of that relative `spacing`, which is infinite along z for a plane."""
        if self.min_size:
            return self.min_size
        radius = _SPECK * self.radius
        section = math.pi * radius**2 / (spacing[1] * spacing[2])
        return section * max(4 / 3 * radius / spacing[0], 1)
