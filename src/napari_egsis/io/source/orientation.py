"""Align masks with a photograph that has an EXIF rotation. The photograph stays as it is stored.

Most viewers and annotation tools show it upright, and save masks so. napari and ImageJ do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.image import Drawn, Source

DRAWN_CHOICES: dict[str, Drawn] = {
    "on the upright photograph": "upright",
    "on it as stored": "stored",
}


class OrientationError(InputError):
    """A mask fits its photograph both upright and as stored, and the user has not said which."""


@dataclass(frozen=True)
class ExifTransform:
    """An EXIF rotation or flip: rows and columns may be swapped, and then each may be reversed."""

    swaps: bool
    reverses: tuple[bool, bool]
    """Whether the order of the rows is reversed, and whether that of the columns is."""

    @classmethod
    def upright(cls, orientation: int) -> Self:
        """The transform from stored order to upright, for an EXIF orientation from 1 to 8."""
        return cls(orientation > 4, (orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)))

    @property
    def back(self) -> Self:
        rows, columns = self.reverses
        return replace(self, reverses=(columns, rows)) if self.swaps else self

    @property
    def mirrors(self) -> bool:
        return (self.swaps + sum(self.reverses)) % 2 == 1

    def shape(self, plane: Sequence[int]) -> tuple[int, ...]:
        return tuple(plane[::-1] if self.swaps else plane)

    def pixels(self, array: Array, axes: tuple[int, int] = (-2, -1)) -> Array:
        flipped = tuple(compress(axes, self.reverses))
        return np.flip(np.swapaxes(array, *axes) if self.swaps else array, flipped).copy()

    def points(self, points: Array, last: Sequence[int]) -> Array:
        """Transform (y, x) points. `last` is the corner opposite (0, 0) before the transform."""
        swapped = points[..., ::-1] if self.swaps else points
        return np.where(self.reverses, self.shape(last) - swapped, swapped)


def lined_up(
    labels: Source, orientation: int, plane: Sequence[int], answer: Drawn | None = None
) -> Source | None:
    """Return the labels in the stored order of a photograph with this orientation and shape.

    None if neither the labels' file nor the user's `answer` tells how they were drawn.
    """
    if orientation == 1 or labels.path is None or labels.record or labels.drawn == "stored":
        return labels
    own, back = labels.geometry.orientation, ExifTransform.upright(orientation).back
    axes = labels.names.index("Y"), labels.names.index("X")
    pixels, shape, plane = labels.read(), (labels.length("Y"), labels.length("X")), tuple(plane)
    if own not in (1, orientation):  # The labels have an EXIF orientation of their own.
        pixels, answer = ExifTransform.upright(own).pixels(pixels, axes), "upright"
    elif back.shape(shape) != shape:
        answer = "upright" if back.shape(shape) == plane else "stored"
    elif own == orientation or shape != plane or np.array_equal(back.pixels(pixels, axes), pixels):
        answer = "stored"
    if answer != "upright":
        return labels if answer else None
    return replace(labels, levels=(back.pixels(pixels, axes),))
