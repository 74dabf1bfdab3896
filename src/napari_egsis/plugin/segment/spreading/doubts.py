"""Name the least certain slice or frame, and go there."""

from collections.abc import Mapping

import numpy as np

from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.transforms import level_shapes, unit_factors
from napari_egsis.project.grid import Grid


def least_certain(doubts: Mapping[Grid, float]) -> Grid | None:
    return max(doubts, key=doubts.__getitem__, default=None)


def name(axes: ImageAxes, grid: Grid, part: Grid) -> str:
    """Such as "slice 12", counted from 0 like napari's sliders."""
    names = geometry_of(axes.layer, grid.channel_axis).names
    return ", ".join(
        f"{'frame' if names[a] == 'T' else 'slice'} {part.window[a][0]}"
        for a in sorted(part.fixed - grid.fixed)
    )


def hint(axes: ImageAxes | None, grid: Grid, doubts: Mapping[Grid, float]) -> str:
    part = least_certain(doubts)
    return f" The least certain is {name(axes, grid, part)} (U)." if part and axes else ""


def go_to(axes: ImageAxes, grid: Grid, part: Grid) -> None:
    """The camera stays where it is."""
    image, dims = axes.layer, axes.viewer.dims
    shapes = level_shapes(image)
    factors = np.divide(shapes[0], shapes[grid.level])
    pixel = np.array(part.window)[:, 0] * factors + (factors - 1) / 2
    world = np.multiply(image.data_to_world(pixel), unit_factors(image.units, dims.units))
    for a in part.fixed - grid.fixed:
        dims.set_point(a - image.ndim, world[a])
