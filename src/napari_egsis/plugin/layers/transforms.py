"""A layer's levels and transform, and positions in different units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.transforms import layer_matrix, shear_matrix
from napari_egsis.io.source.units import LENGTHS, convert, parse_unit
from napari_egsis.project.sizing import PLACING

Units = Sequence[Any] | None
TRANSFORM = ("scale", "translate", "rotate", "shear", "affine", "units")


def level_shapes(layer: Any) -> list[tuple[int, ...]]:
    return [tuple(int(n) for n in shape[: layer.ndim]) for shape in layer.level_shapes]


def level_arrays(layer: Any) -> tuple[Any, ...]:
    return tuple(layer.data) if layer.multiscale else (layer.data,)


def level_array(layer: Any, level: int = 0) -> Any:
    return layer.data[level] if layer.multiscale else layer.data


def transform_of(layer: Layer) -> dict[str, Any]:
    """A layer's transform as plain values, which a new layer takes as options."""
    values = {
        name: np.asarray(getattr(layer, name)).tolist()
        for name in ("scale", "translate", "rotate", "shear")
    }
    return values | {
        "affine": layer.affine.affine_matrix.tolist(),
        "units": [str(unit) for unit in layer.units],
    }


def place(layer: Layer, placed: dict[str, Any]) -> None:
    """Give a layer this transform. Each change redraws the layer, so only what differs is set."""
    present, wanted = (one | _matrices(one) for one in (transform_of(layer), placed))
    for name, value in placed.items():
        if not np.array_equal(present[name], wanted[name]):
            setattr(layer, name, value)


def scale_like(layer: Layer, image: Mapping[str, Any]) -> None:
    """Give a layer the scale, position and units of the last axes of an image's options."""
    wanted = {name: image[name][-layer.ndim :] for name in PLACING}
    place(layer, transform_of(layer) | wanted)


def in_world_units(placed: dict[str, Any], viewer: ViewerModel) -> dict[str, Any]:
    """Convert a transform to the viewer's units. In any others, napari's brush misses."""
    world = viewer.layers.units
    factors = unit_factors(placed["units"], world)
    if world is None or len(world) < len(factors) or (factors == 1).all():
        return placed
    stretch = np.append(factors, 1)
    return placed | {
        "scale": (factors * placed["scale"]).tolist(),
        "translate": (factors * placed["translate"]).tolist(),
        "affine": (np.array(placed["affine"]) * stretch[:, None] / stretch).tolist(),
        "units": [str(unit) for unit in world[-len(factors) :]],
    }


def unit_factors(units: Sequence[Any], into: Units) -> Array:
    """The factors that convert `units` to `into`, paired from the last axis; 1 where none does."""
    factors = np.ones(len(units))
    for i in range(-min(len(units), len(into or ())), 0):
        (size, unit), (other_size, other) = (parse_unit(str(u[i])) for u in (units, into or ()))
        if (unit in LENGTHS) == (other in LENGTHS):
            factors[i] = convert(size / other_size, unit, other)
    return factors


def pixel_sizes(layer: Layer) -> Array:
    """The size of a layer's pixel on screen, in the layer's own units."""
    return np.linalg.norm(layer_matrix(transform_of(layer))[:-1, :-1], axis=0)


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


def without_first_axis(placed: dict[str, Any]) -> dict[str, Any]:
    cut = {name: placed[name][1:] for name in ("scale", "translate", "units")}
    return cut | {name: matrix[1:, 1:].tolist() for name, matrix in _matrices(placed).items()}


def _matrices(placed: dict[str, Any]) -> dict[str, Array]:
    return {
        "rotate": np.array(placed["rotate"]),
        "shear": shear_matrix(placed),
        "affine": np.array(placed["affine"]),
    }
