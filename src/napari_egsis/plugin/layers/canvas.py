"""The table on the canvas: a veil over the objects that are left out, and a ring round one."""

import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from scipy import ndimage

from napari_egsis.core.grid import Grid
from napari_egsis.io.source.image import is_small
from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.layers.placement import add_quietly, aligned, to_level
from napari_egsis.plugin.layers.transforms import (
    level_shapes,
    pixel_sizes,
    place,
    unit_factors,
)
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.layers.views.watch import CLICK

_SMALLEST, _LARGEST = 40, 300
"""The size on screen that an object is shown at, in pixels."""
_RING = 25
"""An object's size over its ring's width."""
Box = Sequence[tuple[int, int]]


class Marker:
    """An overlay layer on part of another layer. The user may delete it."""

    def __init__(self, viewer: ViewerModel, name: str, colors: Sequence[str]) -> None:
        self._viewer, self._name, self._colors = viewer, name, ["transparent", *colors]
        self._layer: Any = None

    def show(self, over: Any, levels: Sequence[Any], box: Box | None = None) -> None:
        """Show the overlay in `box`, or else over the whole layer and under any strokes."""
        layers, data = self._viewer.layers, list(levels) if len(levels) > 1 else levels[0]
        placed = aligned(self._viewer, over, _grid(over, box))
        layer = self._layer
        if layer in layers and layer.ndim == over.ndim and not (layer.multiscale or levels[1:]):
            layer.data = data
            place(layer, placed)
            if layers.index(layer) < layers.index(over):
                layers.move(layers.index(layer), len(layers))
        else:
            self.clear()
            colors = CyclicLabelColormap(colors=self._colors)  # Direct colormaps compile slowly.
            look = {"name": self._name, "colormap": colors, "opacity": 1}
            self._layer = Labels(data, metadata=noted("overlay"), **look, **placed)
            above = layers[layers.index(over) + 1 :] if box is None else []
            add_quietly(self._viewer, self._layer, below=next(iter(above), None))
        self._layer.editable = False

    def clear(self) -> None:
        layer, self._layer = self._layer, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)


def ring_of(labels: Any, number: int, box: Box, plane: Sequence[int]) -> tuple[Any, Box] | None:
    """A ring around an object in the axes `plane`, and its box. None for a huge object."""
    width = math.ceil(min(box[a][1] - box[a][0] for a in plane) / _RING)
    shape, wider, reach = labels.shape, list(box), [1] * len(box)
    for a in plane:
        wider[a] = max(box[a][0] - width, 0), min(box[a][1] + width, shape[a])
        reach[a] = 2 * width + 1
    if not is_small(8 * math.prod(stop - start for start, stop in wider)):
        return None
    inside = np.asarray(labels[*(slice(*span) for span in wider)]) == number
    ring = ndimage.maximum_filter(inside, reach) & ~inside
    return ring.astype(np.uint8), wider


def frame_of(box: Box, plane: Sequence[int]) -> tuple[Any, Box] | None:
    """A rectangle around a box in the axes `plane`, and its own box. None for a huge box."""
    width = math.ceil(min(box[a][1] - box[a][0] for a in plane) / _RING)
    wider, inner = list(box), [slice(None)] * len(box)
    for a in plane:
        wider[a], inner[a] = (box[a][0] - 2 * width, box[a][1] + 2 * width), slice(width, -width)
    if not is_small(8 * math.prod(shape := [stop - start for start, stop in wider])):
        return None
    frame = np.ones(shape, np.uint8)
    frame[*inner] = 0
    return frame, wider


def go_to(viewer: ViewerModel, layer: Any, box: Box, staying: int | None) -> None:
    """Centre on a box, zooming only if it is too small or large. The slider `staying` stays."""
    starts, stops = np.transpose(box)
    dims, camera = viewer.dims, camera_of(viewer)
    middle, factors = (starts + stops - 1) / 2, unit_factors(layer.units, dims.units)
    point = np.multiply(layer.data_to_world(np.floor(middle)), factors)
    shown = np.array(dims.displayed) - dims.ndim
    if sliders := sorted(set(range(-layer.ndim, 0)) - {staying, *shown.tolist()}):
        dims.set_point(sliders, point[sliders].tolist())
    shown = shown[shown >= -layer.ndim]
    camera.center = (0, 0, *np.multiply(layer.data_to_world(middle), factors)[shown])[-3:]
    size = ((stops - starts) * pixel_sizes(layer) * factors)[shown].max()
    camera.zoom = float(np.clip(camera.zoom, _SMALLEST / size, _LARGEST / size))


def is_click(event: Any) -> Generator[None, None, bool]:
    """Follow a mouse press as a drag callback does, and return whether it was a click."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        if np.linalg.norm(event.pos - start) >= CLICK:
            return False
        yield
    return True


def clicked(viewer: ViewerModel, layer: Any, labels: Any, event: Any) -> tuple[int, dict[int, int]]:
    """The id under a mouse event or 0, and its index along the axes that have a slider."""
    dims = viewer.dims
    at = np.floor(to_level(layer, _grid(layer), event.position, dims.units) + 0.5).astype(int)
    shown = [a - dims.ndim for a in dims.displayed]
    index = {a: int(at[a]) for a in range(-layer.ndim, 0) if a not in shown}
    if layer.ndim - len(index) == 3:
        factors = unit_factors(dims.units, layer.units)
        value = layer.get_value(
            factors * event.position,
            view_direction=factors * event.view_direction,
            dims_displayed=event.dims_displayed,
            world=True,
        )
        return int((value[1] if isinstance(value, tuple) else value) or 0), index
    within = ((at >= 0) & (at < level_shapes(layer)[0])).all()
    return int(np.asarray(labels[*at.tolist()])) if within else 0, index


def _grid(layer: Any, box: Box | None = None) -> Grid:
    return Grid(0, tuple(box or ((0, n) for n in level_shapes(layer)[0])), None)
