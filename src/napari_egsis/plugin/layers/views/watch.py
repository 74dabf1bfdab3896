"""Notice what the user does to one layer of an annotation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels

from napari_egsis.plugin.layers import internals

Call = Callable[[], None]
_EVENTS = ("set_data", "data", "features", "size")
_RIGHT_BUTTON = 2
CLICK = 5
"""A press that moves by fewer of the screen's pixels is a click."""


def slice_of(viewer: ViewerModel) -> Any:
    """The slice on screen. A change of it sends `set_data` without any edit of the layer."""
    return viewer.dims.point, viewer.dims.order, viewer.dims.ndisplay


class Watch:
    def __init__(self, viewer: ViewerModel, layer: Any, noticed: Call) -> None:
        self.layer, self.changed, self._pressed = layer, False, False
        self.painted: list[internals.Painted] = []
        """The strokes that the annotation has not taken yet."""
        self.right_clicked = False
        """Whether the last press was of the right button."""
        self.clicked = False
        """Whether the mouse hardly moved during the last press."""
        self._viewer, self._noticed = viewer, noticed
        self._slice, self._quiet, self._holding = slice_of(self._viewer), False, False
        self._dragged: Callable[[Any], None] = lambda _: None
        names = [n for n in _EVENTS if n in layer.events.emitters]
        sliced = hasattr(layer, "level_shapes")  # Points and shapes also redraw for a highlight.
        self._handlers = {n: self._on_change for n in names if sliced or n != "set_data"}
        if isinstance(layer, Labels):
            self._handlers["paint"] = self._on_paint
        for name, handler in self._handlers.items():
            getattr(layer.events, name).connect(handler)
        layer.mouse_drag_callbacks.append(self._drag)

    @property
    def dragging(self) -> bool:
        """Whether a drag is under way. A deselected layer never gets the button's release."""
        self._pressed &= self._viewer.layers.selection.active is self.layer
        return self._pressed

    def on_drag(self, call: Callable[[Any], None]) -> None:
        """Call `call` with each world position of a drag."""
        self._dragged = call

    def hold_all_painting(self) -> None:
        """Collect all that is painted, also where the layer had that label already."""
        self._holding = True
        internals.report_all_painting(self.layer)

    @contextmanager
    def quiet(self) -> Iterator[None]:
        """Ignore the layer's events while the project itself writes into it."""
        self._quiet = True
        try:
            yield
        finally:
            self._quiet, self._slice = False, slice_of(self._viewer)

    def close(self) -> None:
        self._dragged = lambda _: None
        for name, handler in self._handlers.items():
            getattr(self.layer.events, name).disconnect(handler)
        self.layer.mouse_drag_callbacks.remove(self._drag)
        internals.restore_methods(self.layer)

    def _on_change(self, event: Any) -> None:
        if event.type == "set_data" and self._slice != (now := slice_of(self._viewer)):
            self._slice = now  # Comparing a whole volume for each move of a slider would be slow.
        elif not (self._quiet or str(getattr(event, "action", "")).endswith("ing")):
            self.changed = True
            self._noticed()

    def _on_paint(self, event: Any) -> None:
        """Note a `paint` event, which comes before the array is written or as a drag ends."""
        if self._holding:
            self.painted += internals.painted_in(event)
        self.changed, self._pressed = True, False
        self._noticed()

    def _drag(self, layer: Any, event: Any) -> Iterator[None]:
        """Follow a drag, so that half a stroke never becomes an undo step."""
        if layer.mode == "pan_zoom":
            return
        self._pressed = self.changed = True
        self.right_clicked = event.button == _RIGHT_BUTTON
        pressed, self.clicked = np.array(event.pos), True
        try:
            while event.type != "mouse_release":
                self.clicked &= bool(np.linalg.norm(event.pos - pressed) < CLICK)
                self._dragged(event.position)
                yield
        finally:
            self._pressed = False
            self._noticed()
