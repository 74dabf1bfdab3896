"""The Segment dock's keys.

The selected layer's keys go before the viewer's, so each of the project's layers gets them too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Points, Shapes
from napari.utils.key_bindings import coerce_keybinding

from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.shortcuts import REDO, UNDO
from napari_egsis.project.view import DockStep, Tool
from napari_egsis.workflows.proofreading.gestures import Correction

TOOL_KEYS: dict[Tool, str] = {"brush": "P", "eraser": "E", "points": "D", "box": "R", "lasso": "G"}
CORRECTION_KEYS: dict[Correction, str] = {
    "add": "A",
    "draw": "F",
    "delete": "T",
    "merge": "J",
    "split": "C",
    "refine": "I",
    "set class": "S",
    "accept": "V",
    "complete": "B",
}
"""F is freehand, T trash, J join, C cut, I improve, V valid, B box. Labels layers use M and X."""
LINEAGE_KEYS: dict[Correction, str] = {
    "link": "Shift-J",
    "break": "Shift-C",
    "divide": "Shift-D",
    "undivide": "Shift-U",
    "delete track": "Shift-T",
}
"""With Shift, the keys that join, cut and delete within a frame do so through time."""
CLASS_KEYS = "1234567890"
"""The keys of the first classes in the list. napari's modes on these keys also have letters."""
SUSPECT_KEY, UNCERTAIN_LINK_KEY, LEAST_CERTAIN_KEY = "N", "Shift-N", "U"
PREVIOUS_KEY, NEXT_KEY, DONE_KEY = ",", ".", "Y"


class Keys:
    def __init__(self, controller: SegmentController) -> None:
        self._controller, tools, proofreading = (
            controller,
            controller.tools,
            controller.proofreading,
        )
        paint, review = partial(self._in_step, "Segment"), partial(self._in_step, "Review")
        actions: dict[str | int, Callable[[], None]] = {
            **{key: partial(paint, tools.use, tool) for tool, key in TOOL_KEYS.items()},
            **{key: partial(review, proofreading.use, t) for t, key in CORRECTION_KEYS.items()},
            **{key: partial(review, proofreading.use, t) for t, key in LINEAGE_KEYS.items()},
            **{key: partial(tools.choose_class_at, n) for n, key in enumerate(CLASS_KEYS)},
            PREVIOUS_KEY: partial(controller.navigation.step, -1),
            NEXT_KEY: partial(controller.navigation.step, 1),
            DONE_KEY: controller.navigation.toggle_done,
            SUSPECT_KEY: partial(review, proofreading.next_suspect),
            UNCERTAIN_LINK_KEY: partial(review, proofreading.next_link),
            LEAST_CERTAIN_KEY: controller.go_to_least_certain,
            "Q": partial(tools.choose_class, BACKGROUND),
            "W": tools.next_class,
            "[": lambda: tools.resize(max((tools.brush_size or 1) - 1, 1)),
            "]": lambda: tools.resize((tools.brush_size or 1) + 1),
            "O": controller.display.toggle_outline,
            "H": controller.display.toggle_hidden,
            "K": controller.keep,
            UNDO: partial(self._unless_foreign, controller.undo),
            REDO: partial(self._unless_foreign, controller.redo),
        }
        self._keymap = {
            coerce_keybinding(key): _ignoring_owner(controller.action(action))
            for key, action in actions.items()
        }
        keymap = controller.viewer.keymap
        self._before = {key: keymap[key] for key in self._keymap if key in keymap}
        keymap.update(self._keymap)

    def follow(self) -> None:
        for layer in self._layers():
            layer.keymap.update(self._keymap)
        if sketch := self._controller.proofreading.layer:  # Other layers need Escape themselves.
            cancel = self._controller.action(self._controller.proofreading.cancel_clicks)
            sketch.keymap[coerce_keybinding("Escape")] = _ignoring_owner(cancel)

    def release(self) -> None:
        for owner in (self._controller.viewer, *self._layers()):
            for key in self._keymap:
                owner.keymap.pop(key, None)
        self._controller.viewer.keymap.update(self._before)

    def _in_step(self, step: DockStep, action: Callable[..., None], *arguments: Any) -> None:
        """Take a tool, and show the step that has its button."""
        action(*arguments)
        self._controller.set_controls(step=step)

    def _unless_foreign(self, move: Callable[[], None]) -> None:
        """Undo or redo, unless a Points or Shapes layer of the user's own is selected."""
        active = self._controller.viewer.layers.selection.active
        if active in self._layers() or not isinstance(active, Points | Shapes):
            move()

    def _layers(self) -> list[Any]:
        layers, sketch = self._controller.workspace.layers, self._controller.proofreading.layer
        return (layers.all() if layers else []) + ([sketch] if sketch else [])


def _ignoring_owner(action: Callable[[], None]) -> Callable[[Any], None]:
    return lambda _owner: action()
