"""The areas that shapes cover. A pixel belongs to an area if its centre lies inside.

Coordinates are x and y at full resolution, and the first pixel lies between (0, 0) and (1, 1).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from napari_egsis.core.arrays import Array

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom."""
LONGEST = 2**31
"""No image is wider or higher than this."""
_NUDGE = 1e-8
"""ImageJ moves each edge to the right by this much, which settles a centre that lies on it."""


class Area(Protocol):
    @property
    def bounds(self) -> Bounds: ...

    def covers(self, y: Array, x: Array) -> Array:
        """A mask with a row for each `y` and a column for each `x`. Both ascend within `bounds`."""


def points_from(values: Any) -> Array:
    """Check a list of points, and return their x and y."""
    points = np.array(values, float)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError("a shape's coordinates are not pairs of x and y")
    if not (np.abs(points[:, :2]) < LONGEST).all():
        raise ValueError("a shape has coordinates that are not numbers, or are far too large")
    return points[:, :2]


@dataclass(frozen=True, slots=True)
class Polygon:
    """Rings that are filled by the even-odd rule, so a ring inside another is a hole.

    scikit-image's `polygon` tests each pixel against each edge, which is slow for traced outlines.
    """

    rings: list[Array]
    bounds: Bounds

    @classmethod
    def of(cls, rings: Iterable[Any]) -> Self:
        checked = list(map(points_from, rings))
        corners = np.concatenate(checked)
        return cls(checked, (*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()))

    @classmethod
    def box(cls, left: float, top: float, right: float, bottom: float) -> Self:
        return cls.of([[(left, top), (right, top), (right, bottom), (left, bottom)]])

    def covers(self, y: Array, x: Array) -> Array:
        starts = np.concatenate(self.rings)
        ends = np.concatenate([part for ring in self.rings for part in (ring[1:], ring[:1])])
        first, last = np.sort(y.searchsorted([starts[:, 1], ends[:, 1]], "right"), axis=0)
        counts = last - first
        edges = np.repeat(np.arange(len(starts)), counts)
        rows = np.arange(len(edges)) - (counts.cumsum() - last)[edges]
        (x0, y0), (x1, y1) = starts[edges].T, ends[edges].T
        columns = x.searchsorted(x0 + (y[rows] - y0) * (x1 - x0) / (y1 - y0) + _NUDGE)
        crossings = np.zeros((len(y), len(x) + 1), bool)
        np.logical_xor.at(crossings, (rows, columns), True)
        return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


@dataclass(frozen=True, slots=True)
class RoundedBox:
    """A box with round corners. With the default diameter, it is an ellipse."""

    bounds: Bounds
    diameter: float = np.inf

    def covers(self, y: Array, x: Array) -> Array:
        left, top, right, bottom = self.bounds
        return self._beyond(y, top, bottom)[:, None] <= 1 - self._beyond(x, left, right)

    def _beyond(self, places: Array, low: float, high: float) -> Array:
        """The squared distance from the straight part of a side, in units of the radius."""
        radius = max(min(self.diameter, high - low) / 2, _NUDGE)
        return (np.maximum(low + radius - places, places - high + radius).clip(0) / radius) ** 2


@dataclass(frozen=True, slots=True)
class Runs:
    """A run-length encoded mask. It goes down each column, and starts with background."""

    ends: Array
    """The number of pixels up to the end of each run."""
    height: int
    bounds: Bounds
    corner: tuple[int, int]
    """The x and y at which the mask starts in the image."""

    @classmethod
    def of(cls, ends: Array, height: int, corner: tuple[int, int] = (0, 0)) -> Self | None:
        """None if the mask is empty."""
        starts, stops = ends[:-1:2], ends[1::2]
        if not (filled := stops > starts).any():
            return None
        x, y = np.divmod([starts[filled], stops[filled] - 1], height)
        top, bottom = (0, height) if (x[0] != x[1]).any() else (y.min(), y.max() + 1)
        bounds = np.add([x.min(), top, x.max() + 1, bottom], corner * 2)
        return cls(ends, height, tuple(bounds.tolist()), corner)

    def covers(self, y: Array, x: Array) -> Array:
        columns, rows = (np.floor(v).astype(np.int64) for v in (x, y))
        tops, rows = (columns - self.corner[0]) * self.height, rows - self.corner[1]
        mask = np.empty((len(x), len(y)), bool)
        for number, top in enumerate(tops):  # All at once would take 16 bytes for each pixel.
            mask[number] = self.ends.searchsorted(top + rows, "right") & 1
        return mask.T
