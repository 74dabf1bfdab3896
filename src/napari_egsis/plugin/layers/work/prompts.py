"""Points and shapes as seeds and boxes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from skimage import draw

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import OBJECT
from napari_egsis.plugin.layers.grid import Grid
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import level_shapes, pixel_sizes, unit_factors
from napari_egsis.plugin.layers.work.selection import Selection

CLASS = "class"
"""The feature that gives a point its class. A point without one marks the object."""
_TURN = np.linspace(0, 2 * np.pi, 64, endpoint=False)[:, None]


@dataclass(frozen=True)
class Prompts:
    """A copy for the worker. Places are in the level's pixels; NaN spans an axis."""

    points: list[tuple[Array, float, int]]
    """The place, radius and class of each."""
    loops: list[Array]
    plane: list[int]

    @classmethod
    def of(cls, selection: Selection, grid: Grid) -> Self:
        def placed(layer: Any, places: Array) -> Array:
            return np.array(
                [
                    to_level(selection.image, grid, layer.data_to_world(p), layer.units)
                    for p in places
                ]
            )

        points, loops = [], []
        if layer := selection.points:
            image, shapes = selection.image, level_shapes(selection.image)
            pixel = pixel_sizes(image)[-1] * shapes[0][-1] / shapes[grid.level][-1]
            own = pixel_sizes(layer)[-1] * unit_factors(layer.units, image.units)[-1]
            radii = layer.size / 2 * own / pixel
            points = list(zip(placed(layer, layer.data), radii, point_classes(layer), strict=True))
        if layer := selection.shapes:
            for kind, corners in zip(layer.shape_type, layer.data, strict=True):
                if kind not in ("line", "path"):
                    loops.append(placed(layer, _ellipse(corners) if kind == "ellipse" else corners))
        return cls(points, loops, selection.plane_axes(grid))

    def with_points(self, strokes: Array, part: Grid) -> Array:
        """`strokes`, of the part's spatial shape, with a disk for each point in the part."""
        points = [point for point in self.points if _within(point[0], part)]
        if not points:
            return strokes
        seeds = strokes.astype(
            np.result_type(strokes, np.min_scalar_type(max(p[2] for p in points)))
        )
        for place, radius, label in points:
            centre = _local(place, part).round()
            axes = [part.space.index(a) for a in self.plane if a in part.space]
            axes = axes if len(axes) == 2 else [seeds.ndim - 2, seeds.ndim - 1]
            index: list[Any] = [slice(None) if np.isnan(at) else int(at) for at in centre]
            shape = [seeds.shape[a] for a in axes]
            index[axes[0]], index[axes[1]] = draw.disk(centre[axes], max(radius, 0.5), shape=shape)
            seeds[tuple(index)] = label
        return seeds

    def box(self, part: Grid) -> Array | None:
        """In a volume, loops reach through all slices or, if drawn on several, between those."""
        loops = [_local(loop, part) for loop in self.loops if _within(loop[0], part, part.fixed)]
        if not loops:
            return None
        box = np.zeros(part.space_shape, bool)
        for loop in loops:
            axes = np.sort(np.argsort(np.nan_to_num(np.ptp(loop, axis=0), nan=-1))[-2:])
            facing = np.moveaxis(box, axes, [-2, -1])
            if box.ndim == 3:
                depths = np.nan_to_num([other[0, 3 - axes.sum()] for other in loops]).round()
                if np.ptp(depths):
                    facing = facing[max(int(depths.min()), 0) : max(int(depths.max()) + 1, 0)]
            facing |= _filled(loop[:, axes], facing.shape[-2:])
        return box if box.any() else None


def point_classes(layer: Any) -> list[int]:
    given = pd.to_numeric(
        layer.features.get(CLASS, pd.Series([OBJECT] * len(layer.data))), errors="coerce"
    )
    return [int(value) if value >= 1 else OBJECT for value in given]


def _filled(loop: Array, shape: tuple[int, ...]) -> Array:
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
