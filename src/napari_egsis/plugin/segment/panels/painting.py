"""The tools that mark the image, and the buttons that make and keep the result."""

from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import Container, Label, Slider

from napari_egsis.plugin.segment import uncertain
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import LEAST_CERTAIN_KEY, TOOL_KEYS
from napari_egsis.plugin.segment.running.state import Phase
from napari_egsis.plugin.widgets.buttons import toggle
from napari_egsis.plugin.widgets.parts import (
    button,
    check_box,
    even_row,
    group,
    row,
    set_quietly,
    set_text,
    show_if,
)
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.project.view import Tool

_TOOLS: dict[Tool, str] = {
    "brush": "Paint strokes of the chosen class.",
    "eraser": "Erase strokes and clicks.",
    "points": "Mark the chosen class with a click. A right-click marks the background.",
    "box": "Drag a rectangle around the object.",
    "lasso": "Draw a loop around the object.",
}
_LARGEST_BRUSH = 60
_AFRESH = "Compute the result again, for all slices and frames."


class PaintingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller = controller
        act, tools = controller.action, controller.tools
        self.tools = {
            tool: toggle(
                f"{'Click' if tool == 'points' else tool.title()}\n{TOOL_KEYS[tool]}",
                tip,
                partial(act(tools.use), tool),
            )
            for tool, tip in _TOOLS.items()
        }
        self.size = Slider(
            min=1,
            max=_LARGEST_BRUSH,
            readout=False,
            tooltip="The width in pixels. Its keys are [ and ].",
        )
        self._size_label = Label()
        self._size_label.min_width = 100
        self.size.changed.connect(act(tools.resize))
        self.sam = check_box(
            "Segment Anything: a click is enough",
            "SAM 2.1 outlines an object from a click or a box, even one with many colors. If it "
            "is not installed, tick this to see the command that installs it.",
            act(controller.use_sam),
        )
        self.least_certain = button(
            "",
            "A correction on the most uncertain slice or frame helps most.",
            act(controller.go_to_least_certain),
        )
        self.far = check_box(
            "Also far from my strokes",
            "Label similar regions anywhere in the image.",
            act(self._reach),
        )
        self.live = check_box(
            "Live",
            "Update the result after every stroke.",
            act(lambda live: controller.set_controls(live=live)),
        )
        self.run = button("Run", _AFRESH, act(controller.segment))
        self.keep = button(
            "",
            "Accept the result as objects, and clear the marks for the next.",
            act(controller.keep),
        )
        widgets = [
            self.sam,
            even_row(*self.tools.values()),
            row(self._size_label, self.size),
            self.far,
            row(self.live, self.run, self.keep),
            self.least_certain,
        ]
        super().__init__(widgets=[group(*widgets)], labels=False)
        self.margins = (0, 0, 0, 0)

    def refresh(self) -> None:
        workspace, tools = self._controller.workspace, self._controller.tools
        choices, project, in_hand = workspace.choices, workspace.project, tools.tool
        for tool, widget in self.tools.items():
            show_if(widget, tool in choices.step.tools)
            widget.native.setChecked(tool == in_hand)
        size = tools.brush_size or 1
        if size > self.size.max:
            self.size.max = size
        set_quietly(self.size, size)
        set_quietly(self._size_label, f"Brush size {size}")
        set_quietly(self.far, choices.settings.reach == "image")
        set_quietly(self.live, project.controls.live)
        set_quietly(self.sam, choices.settings.prior == "sam2")
        show_if(self.sam, choices.step.seeded and choices.settings.method != "thesis")
        self._show_run()
        show_if(self.far, choices.step.seeded and not choices.step.can_keep)
        show_if(self.keep, choices.step.can_keep)
        set_text(self.keep, "Keep all (K)" if choices.wants_objects else "Keep object (K)")
        style = "font-weight: bold" * (not choices.wants_objects)  # Found objects count without it.
        if self.keep.native.styleSheet() != style:
            self.keep.native.setStyleSheet(style)

    def _show_run(self) -> None:
        workspace, now = self._controller.workspace, self._controller.runs.situation
        unfinished = workspace.choices.result.partial and now.phase in (Phase.IDLE, Phase.CANCELLED)
        if self.run.text != (text := "Continue" if unfinished else "Run"):
            self.run.text = text
            self.run.tooltip = "Finish the result." if unfinished else _AFRESH
        show_if(self.least_certain, bool(workspace.choices.result.uncertain))
        if workspace.choices.result.uncertain and workspace.axes:
            offer = uncertain.offer(workspace.axes, workspace.choices, self._controller.visited)
            set_text(self.least_certain, f"{offer} ({LEAST_CERTAIN_KEY})")

    def _reach(self, far: bool) -> None:
        reach: Any = "image" if far else "local"
        self._controller.workspace.choose(
            "a change of settings", lambda a: with_settings(a, replace(a.settings, reach=reach))
        )
