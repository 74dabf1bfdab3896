"""The region and level that new seeds cover, for images too large to take whole."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from napari.layers import Shapes

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.layer_data import SHAPES_LOOK
from napari_egsis.plugin.layers.notes import noted, role
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import in_world_units, level_shapes, transform_of

Region = Literal["whole image", "in view", "drawn box"]


def draw_region(axes: ImageAxes) -> None:
    """Select the region's layer with the rectangle tool."""
    if (layer := _region_layer(axes)) is None:
        where = in_world_units(transform_of(axes.layer), axes.viewer)
        look: dict[str, Any] = {"name": "EGSIS region", "metadata": noted("region"), **SHAPES_LOOK}
        layer = Shapes(ndim=axes.layer.ndim, **look, **where)
        axes.viewer.layers.append(layer)
    layer.visible = True
    axes.viewer.layers.selection.active = layer
    layer.mode = "add_rectangle"


def _region_layer(axes: ImageAxes) -> Any:
    return next((layer for layer in axes.viewer.layers if role(layer) == "region"), None)


def region_grid(axes: ImageAxes, region: Region, level: int | None) -> Grid:
    """A region's grid, by default at the level on screen. In 'present plane' it is one plane."""
    image = axes.layer
    grid = axes.whole(
        min(image.data_level if level is None else level, len(level_shapes(image)) - 1)
    )
    if region != "whole image":
        corners = view_corners(image, grid) if region == "in view" else _box_corners(axes, grid)
        window = list((axes.present(grid) if axes.stack == "present plane" else grid).window)
        for a in axes.plane(grid):
            start, stop = np.clip(
                [np.round(corners[:, a].min()), np.round(corners[:, a].max()) + 1], *window[a]
            )
            if stop - start < 2:
                raise InputError(f"The region ({region}) holds none of the image.")
            window[a] = (int(start), int(stop))
        grid = replace(grid, window=tuple(window))
    try:
        check_size(f"'{image.name}' at level {grid.level}", int(np.prod(grid.shape, dtype=float)))
    except InputError as error:
        raise InputError(f"{error} Both are under 'Image options'.") from error
    return grid


def view_corners(image: Any, grid: Grid) -> Array:
    shapes = level_shapes(image)
    edges = np.array(image.corner_pixels) + np.array([[0], [1]])
    return edges * np.divide(shapes[grid.level], shapes[image.data_level]) - np.array([[0], [1]])


def _box_corners(axes: ImageAxes, grid: Grid) -> Array:
    drawn = _region_layer(axes)
    if drawn is None or not drawn.data:
        raise InputError("Draw a rectangle in the layer 'EGSIS region', then press 'New seeds'.")
    return np.array(
        [
            to_level(axes.layer, grid, drawn.data_to_world(corner), drawn.units)
            for corner in drawn.data[-1]
        ]
    )
