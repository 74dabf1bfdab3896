"""Measure the pixel size with a line that the user draws along a scale bar."""

import math
from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_egsis.errors import InputError
from napari_egsis.io.source.pixel_size import PixelSize
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import in_world_units, level_shapes, transform_of
from napari_egsis.plugin.workspace.pixel_size import give_size, number
from napari_egsis.plugin.workspace.workspace import Workspace

_SHORTEST = 3
"""A line of fewer pixels is a click, or too short to give a size."""


class ScaleBar:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._layers = workspace, workspace.viewer.layers
        self.layer: Any = None
        """The layer of the line, while the user is measuring."""
        self._image: Any = None
        self._selected: Any = None

    def begin(self) -> None:
        if not (axes := self._workspace.axes):
            raise InputError("Open an image to begin.")
        if axes.viewer.dims.ndisplay == 3:
            raise InputError("A line cannot be drawn in the 3D view. Go back to 2D first.")
        self._image, self._selected = axes.layer, self._layers.selection.active
        self.layer = Shapes(
            ndim=axes.layer.ndim,
            name="scale bar",
            metadata=noted("overlay"),
            **in_world_units(transform_of(axes.layer), axes.viewer),
        )
        side = max(level_shapes(axes.layer)[0][a] for a in axes.plane(axes.whole(0)))
        self.layer.current_edge_color = "yellow"
        self.layer.current_edge_width = float(np.clip(side / 300, 1, 8))
        self._layers.append(self.layer)
        self._layers.selection.active, self.layer.mode = self.layer, "add_line"
        self._workspace.changed.connect(self.follow)

    def follow(self) -> None:
        """Stop measuring when the line's layer is deleted, or another image is shown."""
        axes = self._workspace.axes
        if self.layer and not (self.layer in self._layers and axes and axes.layer is self._image):
            self.end()

    def use(self, length: str, unit: str, *, shared: bool) -> None:
        """Set the pixel size from the line that was drawn last, and its `length`."""
        axes = self._workspace.axes
        assert axes
        widths, aspect = self._measure(axes)
        width = number(length, "length of the scale bar") / widths
        size = PixelSize.checked((width * aspect, width), unit)
        self.end()
        give_size(self._workspace, size, shared=shared)

    def end(self) -> None:
        """Remove the line, and go back to the layer that was selected before."""
        self._workspace.changed.disconnect(self.follow)
        layer, self.layer, self._image = self.layer, None, None
        if layer and layer in self._layers:
            drawing = self._layers.selection.active is layer
            self._layers.remove(layer)
            if drawing and self._selected and self._selected in self._layers:
                self._layers.selection.active = self._selected
        self._selected = None

    def _measure(self, axes: ImageAxes) -> tuple[float, float]:
        """The line's length in widths of a pixel, and the ratio of a pixel's height to those."""
        if not len(self.layer.data) or self.layer.shape_type[-1] != "line":
            raise InputError("Drag a line from one end of the scale bar to the other first.")
        start, end = (
            to_level(axes.layer, axes.whole(0), self.layer.data_to_world(at), self.layer.units)
            for at in self.layer.data[-1]
        )
        geometry = geometry_of(axes.layer, axes.channel_axis).uniform()
        moves = dict(zip(geometry.names, np.abs(end - start).tolist(), strict=True))
        down, across = moves.pop("Y"), moves.pop("X")
        if max(moves.values(), default=0) > 0.5:
            raise InputError("Draw the line within one slice, and not in a view from the side.")
        if math.hypot(down, across) < _SHORTEST:
            raise InputError("The line is too short. Drag it along the whole scale bar.")
        aspect = (geometry["Y"].step or 1.0) / (geometry["X"].step or 1.0)
        return math.hypot(down * aspect, across), aspect
