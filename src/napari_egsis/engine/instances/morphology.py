"""The size and color of the painted objects, and the settings for splitting touching ones."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.network.unet import NEWEST

_SPECK = 0.3
"""Without `min_size`, an object must be as large as a ball of this share of the painted radius."""
_FRAGMENT = 0.3
"""It must also have this share of the size of the smaller examples."""
SLENDER = 8
"""An object with more area than this many squared radii is long or branched."""
FAINT = 0.4
SADDLE, _SADDLE_RANGE = 0.65, 0.33


@dataclass(frozen=True)
class Morphology:
    radius: float
    """The inner radius of the smallest kind of painted object, in pixels of the finest axis."""
    length: float
    """The length of a usual stroke, in radii. Objects are at least this long."""
    mixtures: tuple[tuple[float, ...], ...]
    """For each class of objects, the weights of the channels that make it bright."""
    parting: float = 0.0
    min_size: int = 0
    larger: tuple[float, ...] = ()
    """Further radii, ascending, if the painted objects differ much in size."""
    smallest: float = 0.0
    """The size in pixels of the smaller examples, if those were whole objects."""
    generation: int = NEWEST
    """The generation of the built-in network that the sizes were measured for."""
    faintest: float = 1.0
    """The brightness of the faintest painted object, if that is under `FAINT` of the usual."""

    @property
    def factors(self) -> tuple[float, ...]:
        """The `larger` radii, in units of the smallest."""
        return tuple(radius / self.radius for radius in self.larger)

    @property
    def saddle(self) -> float:
        """Two peaks are one object if their saddle reaches this share of the lower one's height."""
        return SADDLE + self.parting * (_SADDLE_RANGE if self.parting > 0 else SADDLE)

    def compressed(self, brightness: Array) -> Array:
        """The brightness with faint objects raised, so that the network sees them too."""
        if self.faintest >= FAINT:
            return brightness
        knee = self.faintest / 2 / (1 - self.faintest / FAINT)
        return np.arcsinh(brightness / np.float32(knee)) / np.float32(np.arcsinh(1 / knee))

    def min_pixels(self, spacing: tuple[float, ...]) -> float:
        """The minimum size in pixels, on a grid whose `spacing` is infinite along z for a plane."""
        if self.min_size:
            return self.min_size
        speck = ball_pixels([_SPECK * self.radius / step for step in spacing])
        return max(speck, _FRAGMENT * self.smallest)


def ball_pixels(radii: Iterable[float]) -> float:
    """The pixels in a ball with these radii along z, y and x. It is at least one slice thick."""
    depth, height, width = radii
    return math.pi * height * width * max(4 / 3 * depth, 1)
