"""Convert between a grid's pixels and napari's world coordinates."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.transforms import (
    Units,
    in_world_units,
    level_shapes,
    transform_of,
    unit_factors,
    without_first_axis,
)
from napari_egsis.project.calibration import geometry_note


def placement(image: Layer, grid: Grid) -> dict[str, Any]:
    """The transform that lays an array on `grid` over the image."""
    whole = transform_of(image)
    factors = _factors(image, grid)
    origin = np.array(grid.window)[:, 0] * factors + (factors - 1) / 2
    if grid.channel_axis:  # One entry as wide as all channels shows on each.
        factors[grid.channel_axis] = grid.window[grid.channel_axis][1]
        origin[grid.channel_axis] = (factors[grid.channel_axis] - 1) / 2
    moved = CompositeAffine(
        whole["scale"], whole["translate"], rotate=whole["rotate"], shear=whole["shear"]
    )
    placed = whole | {
        "scale": (factors * whole["scale"]).tolist(),
        "translate": moved(origin).tolist(),
    }
    return placed if grid.channel_axis != 0 else without_first_axis(placed)


def aligned(viewer: ViewerModel, image: Layer, grid: Grid) -> dict[str, Any]:
    """The transform for a layer of ours on `grid`."""
    return in_world_units(placement(image, grid), viewer)


def geometry_on(image: Layer, grid: Grid) -> Geometry:
    """The geometry of the image's pixels on `grid`, with all the image's axes."""
    starts = [start for start, _ in grid.window]
    return geometry_of(image, grid.channel_axis).sampled(_factors(image, grid).tolist(), starts)


def calibration_note(image: Layer, grid: Grid, placed: dict[str, Any]) -> dict[str, Any]:
    """The geometry note that labels on `grid`, with the transform `placed`, are saved with."""
    whole = geometry_on(image, grid)
    return geometry_note(whole.with_axes(whole.axes[-len(grid.shape) :]), placed, grid.shape)


def to_level(image: Layer, grid: Grid, world: Any, units: Units) -> Array:
    """A position in `units`, in the level's pixels. Axes that the position lacks are NaN."""
    lacking = max(image.ndim - len(world), 0)
    padded = np.array([0] * lacking + list(world), float)[-image.ndim :]
    data = np.array(image.world_to_data(padded / unit_factors(image.units, units)), float)
    data[:lacking] = np.nan
    factors = _factors(image, grid)
    return (data - (factors - 1) / 2) / factors


def _factors(image: Layer, grid: Grid) -> Array:
    """The size of the grid's pixels, in the finest level's."""
    shapes = level_shapes(image)
    return np.divide(shapes[0], shapes[grid.level])


def add_quietly(viewer: ViewerModel, layer: Layer, below: Layer | None = None) -> None:
    """Add a layer without changing the selection, so that the user can go on painting."""
    layers = viewer.layers
    selected = list(layers.selection)
    layers.insert(layers.index(below) if below and below in layers else len(layers), layer)
    layers.selection.clear()
    layers.selection.update(selected)
