"""Between a grid's pixels and napari's world."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import CompositeAffine

from napari_egsis.engine.compiled import Array
from napari_egsis.plugin.layers.grid import Grid


def level_shapes(layer: Any) -> list[tuple[int, ...]]:
    return [tuple(int(n) for n in shape[: layer.ndim]) for shape in layer.level_shapes]


def level_array(layer: Any, level: int = 0) -> Any:
    return layer.data[level] if layer.multiscale else layer.data


def transform_of(layer: Layer) -> dict[str, Any]:
    """As plain values, which a new layer takes as options."""
    values = {
        name: np.asarray(getattr(layer, name)).tolist()
        for name in ("scale", "translate", "rotate", "shear")
    }
    return values | {
        "affine": layer.affine.affine_matrix.tolist(),
        "units": [str(unit) for unit in layer.units],
    }


def placement(image: Layer, grid: Grid, *, keep_channels: bool = False) -> dict[str, Any]:
    """The transform that lays an array on `grid` over the image."""
    whole = transform_of(image)
    factors, origin = _sampling(image, grid)
    if grid.channel_axis and not keep_channels:  # One entry as wide as all channels shows on each.
        factors[grid.channel_axis] = grid.window[grid.channel_axis][1]
        origin[grid.channel_axis] = (factors[grid.channel_axis] - 1) / 2
    moved = CompositeAffine(
        whole["scale"], whole["translate"], rotate=whole["rotate"], shear=whole["shear"]
    )
    placed = whole | {
        "scale": (factors * whole["scale"]).tolist(),
        "translate": moved(origin).tolist(),
    }
    return placed if keep_channels or grid.channel_axis != 0 else _without_first_axis(placed)


def place(layer: Layer, placed: dict[str, Any]) -> None:
    """Give a layer this transform. Each change redraws the layer, so only what differs is set."""
    present = transform_of(layer)
    for name, value in placed.items():
        if not np.array_equal(present[name], value):
            setattr(layer, name, value)


def with_leading_axis(placed: dict[str, Any]) -> dict[str, Any]:
    """The same transform for an array with one more axis in front."""
    grown: dict[str, Any] = {
        name: [first, *placed[name]]
        for name, first in (("scale", 1), ("translate", 0), ("units", "pixel"))
    }
    for name, matrix in _matrices(placed).items():
        grown[name] = np.eye(len(matrix) + 1)
        grown[name][1:, 1:] = matrix
    return grown


def spacing(image: Layer, grid: Grid) -> tuple[float, ...]:
    """The length in the world of one pixel along each spatial axis."""
    return tuple((pixel_sizes(image) * _sampling(image, grid)[0])[grid.space].round(12).tolist())


def pixel_sizes(layer: Layer) -> Array:
    own = CompositeAffine(layer.scale, layer.translate, rotate=layer.rotate, shear=layer.shear)
    return np.linalg.norm(layer.affine.linear_matrix @ own.linear_matrix, axis=0)


def to_level(image: Layer, grid: Grid, world: Any) -> Array:
    """A world position, in the level's pixels. Axes that the position lacks are NaN."""
    lacking = max(image.ndim - len(world), 0)
    data = np.array(image.world_to_data([0] * lacking + list(world)), float)
    data[:lacking] = np.nan
    factors = _sampling(image, grid)[0]
    return (data - (factors - 1) / 2) / factors


def _sampling(image: Layer, grid: Grid) -> tuple[Array, Array]:
    """The size of the grid's pixels, and the centre of its first, in the finest level's pixels."""
    shapes = level_shapes(image)
    factors = np.divide(shapes[0], shapes[grid.level])
    return factors, np.array(grid.window)[:, 0] * factors + (factors - 1) / 2


def _matrices(placed: dict[str, Any]) -> dict[str, Array]:
    shear = np.array(placed["shear"])
    if shear.ndim == 1:  # napari lists the upper triangle.
        shear = np.eye(len(placed["scale"]))
        shear[np.triu_indices_from(shear, 1)] = placed["shear"]
    return {
        "rotate": np.array(placed["rotate"]),
        "shear": shear,
        "affine": np.array(placed["affine"]),
    }


def _without_first_axis(placed: dict[str, Any]) -> dict[str, Any]:
    cut = {name: placed[name][1:] for name in ("scale", "translate", "units")}
    return cut | {name: matrix[1:, 1:].tolist() for name, matrix in _matrices(placed).items()}


def add_quietly(viewer: ViewerModel, layer: Layer, below: Layer | None = None) -> None:
    """Add a layer without taking the brush out of the user's hand."""
    layers = viewer.layers
    selected = list(layers.selection)
    layers.insert(layers.index(below) if below and below in layers else len(layers), layer)
    layers.selection.clear()
    layers.selection.update(selected)
