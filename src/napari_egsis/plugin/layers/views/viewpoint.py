"""The slice and the camera, apart from whatever other layers are in the viewer."""

from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_egsis.plugin.layers.transforms import level_shapes, pixel_sizes, unit_factors
from napari_egsis.project.view import Viewpoint

_CLOSE = 70
"""`look_closely` zooms until the given radius spans at least this many screen pixels."""


def viewpoint_on(viewer: ViewerModel, image: Any) -> Viewpoint:
    dims, camera, extra = viewer.dims, camera_of(viewer), viewer.dims.ndim - image.ndim
    factors = unit_factors(image.units, dims.units)
    z, y, x = map(float, np.divide(camera.center, factors[-1]))
    return Viewpoint(
        point=tuple(np.divide(dims.point[extra:], factors).tolist()),
        order=tuple(a - extra for a in dims.order if a >= extra),
        ndisplay=dims.ndisplay,
        center=(z, y, x),
        zoom=float(camera.zoom * factors[-1]),
        angles=camera.angles,
    )


def look_from(viewer: ViewerModel, image: Any, viewpoint: Viewpoint) -> None:
    dims, camera, extra = viewer.dims, camera_of(viewer), viewer.dims.ndim - image.ndim
    factors = unit_factors(image.units, dims.units)
    dims.order = (*range(extra), *(a + extra for a in viewpoint.order))
    dims.ndisplay = viewpoint.ndisplay
    dims.point = (*dims.point[:extra], *np.multiply(viewpoint.point, factors))
    camera.center = np.multiply(viewpoint.center, factors[-1])
    camera.zoom, camera.angles = viewpoint.zoom / factors[-1], viewpoint.angles


def look_at(viewer: ViewerModel, image: Any) -> None:
    """Fill the canvas with an image, and move the sliders to its middle."""
    extent = image.extent.world * unit_factors(image.units, viewer.dims.units)
    for axis, (low, high), length in zip(
        range(-image.ndim, 0), extent.T, level_shapes(image)[0], strict=True
    ):
        step = (high - low) / max(length - 1, 1)
        viewer.dims.set_point(axis, low + step * ((length - 1) // 2))
    viewer.reset_view()  # This also counts hidden layers.
    shown = np.array(viewer.dims.displayed) - viewer.dims.ndim
    if len(shown) == 2 and shown.min() >= -image.ndim and np.ptp(extent[:, shown], axis=0).all():
        camera, own = camera_of(viewer), extent[:, shown]
        camera.center = (0, *own.mean(axis=0))
        camera.zoom *= min(
            np.ptp(viewer.layers.extent.world[:, shown], axis=0) / np.ptp(own, axis=0)
        )


def look_at_middle(viewer: ViewerModel, layer: Any) -> None:
    """Centre the view on a layer, without changing the zoom."""
    _centre(viewer, layer, np.subtract(level_shapes(layer)[0], 1) // 2)


def look_closely(viewer: ViewerModel, layer: Any, pixel: Any, radii: Any) -> None:
    """Centre the view on a pixel, close enough to judge what lies within `radii` of it."""
    _centre(viewer, layer, pixel)
    lengths = radii * pixel_sizes(layer) * unit_factors(layer.units, viewer.dims.units)
    camera = camera_of(viewer)
    camera.zoom = max(camera.zoom, _CLOSE / lengths[-2:].max())


def _centre(viewer: ViewerModel, layer: Any, pixel: Any) -> None:
    middle = np.multiply(layer.data_to_world(pixel), unit_factors(layer.units, viewer.dims.units))
    viewer.dims.set_point(range(-layer.ndim, 0), middle.tolist())
    shown = np.array(viewer.dims.displayed) - viewer.dims.ndim
    if shown.min() >= -layer.ndim:
        camera_of(viewer).center = (0, *middle[shown])[-3:]


def camera_of(viewer: ViewerModel) -> Any:
    """The viewer's camera, which napari 0.10 moved to `viewer.scene`."""
    return getattr(viewer, "scene", viewer).camera
