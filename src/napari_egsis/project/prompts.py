"""Points and shapes as seeds and boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from PIL import Image, ImageDraw
from skimage import draw

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.seeds import OBJECT

Place = tuple[float, ...]
"""A position in the labels' pixels. One that lacks leading axes spans them."""
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]


@dataclass(frozen=True)
class Point:
    place: Place
    size: float
    label: int


@dataclass(frozen=True)
class Shape:
    kind: Literal["rectangle", "ellipse", "polygon", "line", "path"]
    corners: tuple[Place, ...]
    label: int = OBJECT
    """The class of the object inside the shape."""


@dataclass(frozen=True)
class Prompts:
    """Points and shapes in the level's pixels. A coordinate of NaN spans its axis."""

    points: list[tuple[Array, float, int]]
    """The place, radius and class of each point."""
    loops: list[Array]
    loop_classes: list[int]

    @classmethod
    def of(cls, points: Sequence[Point], shapes: Sequence[Shape], grid: Grid) -> Self:
        def placed(places: Array) -> Array:
            padded = np.full((len(places), len(grid.window)), np.nan)
            padded[:, -places.shape[1] :] = places
            return padded + np.array(grid.window)[:, 0]

        shapes = [shape for shape in shapes if shape.kind not in ("line", "path")]
        loops = [
            placed((_ellipse if shape.kind == "ellipse" else np.asarray)(np.array(shape.corners)))
            for shape in shapes
        ]
        disks = [(placed(np.array([p.place]))[0], p.size / 2, p.label) for p in points]
        return cls(disks, loops, [shape.label for shape in shapes])

    def with_points(self, strokes: Array, part: Grid) -> Array:
        """`strokes`, of the part's spatial shape, with a flat disk for each point in the part."""
        points = [point for point in self.points if _within(point[0], part)]
        if not points:
            return strokes
        seeds = strokes.astype(
            np.result_type(strokes, np.min_scalar_type(max(p[2] for p in points)))
        )
        for place, radius, label in points:
            centre = _local(place, part).round()
            index = tuple(slice(None) if np.isnan(at) else int(at) for at in centre[:-2])
            disk = draw.disk(centre[-2:], max(radius, 0.5), shape=seeds.shape[-2:])
            seeds[(*index, *disk)] = label
        return seeds

    def box(self, part: Grid, *, followed: bool = False, guided: bool = False) -> Array | None:
        """The mask inside the loops. They span all slices or, if drawn on several, those between.

        If outlines are `followed` from slice to slice, those on one slice of the stack stay there.
        If they are also `guided` by SAM, each stays on its slice, whichever way that faces.
        """
        if not (loops := self._loops_in(part)):
            return None
        box = np.zeros(part.space_shape, bool)
        for loop in loops:
            axes = _axes_of(loop)
            facing = np.moveaxis(box, axes, [-2, -1])
            if box.ndim == 3:
                across, bounds = 3 - axes.sum(), [loop] if followed and guided else loops
                depths = _depths(bounds, across)
                stays = followed and (guided or not across) and not np.isnan(loop[0, across])
                if stays or np.ptp(depths):
                    facing = facing[max(int(depths.min()), 0) : max(int(depths.max()) + 1, 0)]
            facing |= filled(loop[:, axes], facing.shape[-2:])
        return box if box.any() else None

    def class_in(self, part: Grid) -> int:
        """The class that was chosen for the last loop in a part."""
        own = zip(self.loops, self.loop_classes, strict=True)
        return [OBJECT, *(label for loop, label in own if _within(loop[0], part, part.fixed))][-1]

    def are_on_several_slices(self, part: Grid) -> bool:
        loops = self._loops_in(part) if len(part.space) == 3 else []
        return any(np.ptp(_depths(loops, 3 - _axes_of(loop).sum())) for loop in loops)

    def _loops_in(self, part: Grid) -> list[Array]:
        return [_local(loop, part) for loop in self.loops if _within(loop[0], part, part.fixed)]


def _axes_of(loop: Array) -> Array:
    """The two axes of the plane that a loop was drawn in."""
    return np.sort(np.argsort(np.nan_to_num(np.ptp(loop, axis=0), nan=-1))[-2:])


def _depths(loops: list[Array], axis: int) -> Array:
    return np.nan_to_num([loop[0, axis] for loop in loops]).round()


def filled(loop: Array, shape: tuple[int, ...]) -> Array:
    canvas = Image.new("1", (shape[1], shape[0]))
    ImageDraw.Draw(canvas).polygon(loop[:, ::-1].round().ravel().tolist(), fill=1)
    return np.asarray(canvas)


def _ellipse(corners: Array) -> Array:
    first, second = (corners[[1, 3]] - corners[0]) / 2
    return corners.mean(axis=0) + np.cos(_TURN) * first + np.sin(_TURN) * second


def _within(place: Array, part: Grid, axes: frozenset[int] | None = None) -> bool:
    tested = {*part.space, *part.fixed} if axes is None else axes
    return all(
        np.isnan(place[a]) or part.window[a][0] <= round(place[a]) < part.window[a][1]
        for a in tested
    )


def _local(places: Array, part: Grid) -> Array:
    return (places - np.array(part.window)[:, 0])[..., part.space]
