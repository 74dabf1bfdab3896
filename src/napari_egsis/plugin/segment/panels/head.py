"""The top of the Segment dock: its steps, and the way from image to image."""

from functools import partial
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import Qt

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import DONE_KEY, NEXT_KEY, PREVIOUS_KEY
from napari_egsis.plugin.widgets.buttons import toggle
from napari_egsis.plugin.widgets.manual import Manual
from napari_egsis.plugin.widgets.parts import (
    button,
    even_row,
    row,
    set_quietly,
    set_text,
    show_if,
    text_label,
)
from napari_egsis.project.view import DockStep

_STEPS: dict[DockStep, str] = {
    "Images": "Open images, and set their channels and pixel size.",
    "Segment": "Choose a method, and mark the objects.",
    "Review": "Correct single objects, or import objects.",
    "Results": "See the table and the scores, and export.",
}


class Head(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, navigation, act = controller, controller.navigation, controller.action
        self.steps = {
            step: toggle(step, tip, act(partial(controller.set_controls, step=step)))
            for step, tip in _STEPS.items()
        }
        self.manual = button("?", "Open the manual.", lambda: Manual(self.native).show())
        self.previous = button(
            "◀", f"Go to the previous image ({PREVIOUS_KEY})", act(partial(navigation.step, -1))
        )
        self.next = button(
            "▶", f"Go to the next image ({NEXT_KEY})", act(partial(navigation.step, 1))
        )
        self.previous.max_width = self.next.max_width = self.manual.max_width = 26
        self.image = text_label()
        self.image.native.setWordWrap(False)
        self.image.native.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.done = toggle(
            "",
            "Keep the open outline, mark this image as done, and go to the next that is not done. "
            "Press it again on that image to remove the mark.",
            act(navigation.toggle_done),
        )
        self._images = row(self.previous, self.next, self.image, self.done)
        self._images.native.layout().setStretch(2, 1)
        tabs = row(even_row(*self.steps.values()), self.manual)
        super().__init__(widgets=[tabs, self._images], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)

    def refresh(self) -> None:
        present, (name, place, count) = (
            self._controller.workspace.present,
            self._controller.navigation.position(),
        )
        for step, widget in self.steps.items():
            widget.native.setChecked(step == self._controller.step)
        show_if(self._images, bool(count))
        set_quietly(self.image, f"{place:,} of {count:,}: " * (count > 1) * bool(place) + name)
        self.previous.enabled = self.next.enabled = count > bool(place)
        self.done.enabled, done = present is not None, bool(present and present.done)
        self.done.native.setChecked(done)
        set_text(self.done, "✓ Done" if done else f"Done ({DONE_KEY})")
