"""Name the least certain slices or frames, and go through them."""

from collections.abc import Mapping

import numpy as np

from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.transforms import level_shapes, unit_factors
from napari_egsis.project.annotation import Annotation

Place = Mapping[int, int]


def name(axes: ImageAxes, place: Place) -> str:
    """A place's name, such as "slice 12", counted from 0 like napari's sliders."""
    names = geometry_of(axes.layer, axes.channel_axis).names
    return ", ".join(
        f"{'frame' if names[axis] == 'T' else 'slice'} {index}" for axis, index in place.items()
    )


def offer(axes: ImageAxes, annotation: Annotation, visited: Place) -> str:
    rank = _next_rank(axes, annotation, visited)
    which = "Next uncertain" if rank else "Most uncertain"
    return f"{which}: {name(axes, annotation.result.uncertain[rank])}"


def next_place(axes: ImageAxes, annotation: Annotation, visited: Place) -> Place:
    return annotation.result.uncertain[_next_rank(axes, annotation, visited)]


def go_to(axes: ImageAxes, annotation: Annotation, place: Place) -> None:
    """Move the sliders to a place, without moving the camera."""
    image, dims, grid = axes.layer, axes.viewer.dims, annotation.grid
    shapes = level_shapes(image)
    pixel = np.array([place.get(axis, start) for axis, (start, _) in enumerate(grid.window)])
    finest = (pixel + 0.5) * np.divide(shapes[0], shapes[grid.level]) - 0.5
    world = np.multiply(image.data_to_world(finest), unit_factors(image.units, dims.units))
    for axis in place:
        dims.set_point(axis - image.ndim, world[axis])


def _next_rank(axes: ImageAxes, annotation: Annotation, visited: Place) -> int:
    """The rank after the place on screen, if that is the first or was `visited` last, or else 0."""
    here, uncertain = dict(enumerate(axes.sliders(annotation.grid))), annotation.result.uncertain
    shown = (
        rank
        for rank, place in enumerate(uncertain)
        if place.items() <= here.items() and (rank == 0 or place is visited)
    )
    return (next(shown, -1) + 1) % len(uncertain)
