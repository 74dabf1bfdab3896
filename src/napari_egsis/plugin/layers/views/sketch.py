"""A layer that shows what the mouse draws while proofreading. It is no part of the project."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap
from skimage.draw import ellipse_perimeter, line_nd

from napari_egsis.core.arrays import Array
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.notes import noted
from napari_egsis.plugin.layers.placement import aligned
from napari_egsis.plugin.layers.transforms import place
from napari_egsis.plugin.layers.views.annotation import usual_brush
from napari_egsis.plugin.layers.views.watch import CLICK
from napari_egsis.project.annotation import Annotation


class Sketch:
    def __init__(
        self, axes: ImageAxes, annotation: Annotation, drawn: Callable[[Array, bool], None]
    ) -> None:
        """`drawn` gets a stroke's (axis, count) pixels, and whether the right button drew it."""
        self.boxes = False
        """Whether a drag shows the rectangle between its ends, and not its path."""
        self._viewer, self._drawn = axes.viewer, drawn
        self.work, self.grid = annotation.id, annotation.grid
        self.layer: Any = Labels(
            np.zeros(self.grid.shape, np.uint8),
            name="proofreading",
            metadata=noted("overlay"),
            colormap=DirectLabelColormap(color_dict={0: "transparent", None: "white"}),
            opacity=1,
            **aligned(self._viewer, axes.layer, self.grid),
        )
        self.layer.brush_size = max(usual_brush(annotation) // 3, 1)
        self.layer.mouse_drag_callbacks.append(self._drag)
        self._viewer.layers.append(self.layer)

    @property
    def is_selected(self) -> bool:
        return self._viewer.layers.selection.active is self.layer

    def align(self, axes: ImageAxes) -> None:
        place(self.layer, aligned(self._viewer, axes.layer, self.grid))

    def wipe(self) -> None:
        self.layer.data.fill(0)
        self.layer.refresh(extent=False)

    def mark(self, pixels: Array) -> None:
        self.layer.data[*pixels] = 1
        self.layer.refresh(extent=False)

    def encircle(self, pixel: Sequence[int], radii: Array, plane: Sequence[int]) -> None:
        """Draw an ellipse around a pixel, in the two axes of the layer that `plane` names."""
        index = tuple(slice(None) if a in plane else at for a, at in enumerate(pixel))
        shown, (row, column) = self.layer.data[index], np.take(pixel, plane)
        lengths = np.ceil(radii[list(plane)]).astype(int).tolist()
        shown[ellipse_perimeter(row, column, *lengths, shape=shown.shape)] = 1
        self.layer.refresh(extent=False)

    def close(self) -> None:
        if self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)

    def _drag(self, layer: Any, event: Any) -> Iterator[None]:
        if layer.mode != "paint" or event.button not in (1, 2) or self._viewer.dims.ndisplay == 3:
            return
        corners, pressed, moved, right = [], np.array(event.pos), 0.0, event.button == 2
        while True:
            corners.append(np.round(layer.world_to_data(event.position)).astype(int))
            moved = max(moved, float(np.linalg.norm(event.pos - pressed)))
            if event.type == "mouse_release":
                break
            if self.boxes:
                self._frame(corners[0], corners[-1])
            yield
        pixels = [corners[0][:, None]]
        for start, stop in pairwise(corners if moved >= CLICK else ()):
            pixels.append(np.array(line_nd(start, stop, endpoint=True))[:, 1:])
        self._drawn(np.hstack(pixels), right)

    def _frame(self, *corners: Array) -> None:
        low, high = np.sort(np.clip(corners, 0, np.subtract(self.grid.shape, 1)), axis=0)
        width = self.layer.brush_size * (high > low)
        self.layer.data.fill(0)
        self.layer.data[*map(slice, low, high + 1)] = 1
        self.layer.data[*map(slice, low + width, np.maximum(high + 1 - width, 0))] = 0
        self.layer.refresh(extent=False)
