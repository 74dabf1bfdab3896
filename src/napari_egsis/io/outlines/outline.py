"""What the writers take: an image's extent, and its objects' outlines plane by plane."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.io.outlines.tracing import Polygon, trace


@dataclass(frozen=True)
class Extent:
    """The image that the outlines will be laid over."""

    name: str
    shape: tuple[int, int, int, int]
    """Frames, slices, rows and columns, at full resolution."""
    channels: int = 1
    """The number of channels, where red, green and blue count as one."""
    orientation: int = 1
    """A photograph's EXIF orientation."""
    categories: Mapping[str, int] = field(default_factory=dict)
    """A number from 1 for each class's name, which is the same for all the images of a project."""


@dataclass(frozen=True)
class Outline:
    """An object in one plane. The image's first pixel lies between (0, 0) and (1, 1)."""

    id: int
    class_name: str
    frame: int
    slice: int
    polygons: list[Polygon]
    measurements: Mapping[str, float] = field(default_factory=dict)

    @property
    def rings(self) -> list[Array]:
        return [ring for polygon in self.polygons for ring in polygon]

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom."""
        corners = np.concatenate([polygon[0] for polygon in self.polygons])
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return left, top, right, bottom


def outlines_of(
    labels: Array,
    class_names: Mapping[int, str],
    corner: tuple[int, ...] = (0, 0, 0, 0),
    factors: tuple[float, ...] = (1, 1, 1, 1),
    measurements: Callable[[int, int, int], Mapping[str, float]] | None = None,
) -> Iterator[Outline]:
    """Trace labels of shape (frame, slice, y, x), which may be a region of a coarser level.

    `corner` is where they start in that level, and `factors` how much larger its pixels are. Their
    edges go to the nearest at full resolution, and a thick slice is repeated on those it covers.
    `measurements` gives an object's numbers from its frame and slice in `labels`, and its id.
    """
    frames, slices, rows, columns = (
        np.round((start + np.arange(length + 1)) * factor).astype(np.int64)
        for start, length, factor in zip(corner, labels.shape, factors, strict=True)
    )
    for t, z in np.ndindex(labels.shape[:2]):
        traced = list(_traced(labels[t, z], rows, columns))
        for frame in range(frames[t], frames[t + 1]):
            for depth in range(slices[z], slices[z + 1]):
                for number, polygons in traced:
                    own = measurements(t, z, number) if measurements else {}
                    yield Outline(number, class_names.get(number, ""), frame, depth, polygons, own)


def _traced(plane: Array, rows: Array, columns: Array) -> Iterator[tuple[int, list[Polygon]]]:
    """Trace only the part of a plane that has objects, which in a photograph is often small."""
    ys, xs = (np.flatnonzero(plane.any(axis=axis)) for axis in (1, 0))
    if len(ys):
        yield from trace(
            plane[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1], rows[ys[0] :], columns[xs[0] :]
        )
