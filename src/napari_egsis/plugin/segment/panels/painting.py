"""The middle of the Segment dock: the job, and the controls that it needs."""

from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

from magicgui.widgets import CheckBox, Container, Label, Slider
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.segment import uncertain
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import LEAST_CERTAIN_KEY, TOOL_KEYS
from napari_egsis.plugin.segment.panels.class_list import ClassList
from napari_egsis.plugin.segment.running.state import Phase
from napari_egsis.plugin.segment.shortcuts import REDO, UNDO, shortcut_text
from napari_egsis.plugin.widgets.buttons import toggle
from napari_egsis.plugin.widgets.parts import button, group, row, set_quietly, show_if
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.project.view import Tool

_TOOLS: dict[Tool, str] = {
    "brush": "Paint strokes of the chosen class.",
    "eraser": "Rub out strokes and points.",
    "points": "Click points of the chosen class. A right-click marks background.",
    "box": "Drag a rectangle around the object.",
    "lasso": "Draw a loop around the object.",
}
_LARGEST_BRUSH = 60
_AFRESH = "Compute the result afresh."


class PaintingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller = controller
        act, tools, display = controller.action, controller.tools, controller.display
        self.classes = ClassList(
            act(tools.choose_class),
            act(tools.edit_class),
            act(tools.add_class),
            act(tools.remove_class),
        )
        self.tools = {
            tool: toggle(tool, tip, partial(act(tools.use), tool)) for tool, tip in _TOOLS.items()
        }
        for widget in self.tools.values():
            widget.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.size = Slider(
            min=1, max=_LARGEST_BRUSH, readout=False, tooltip="In pixels. The keys are [ and ]."
        )
        self._size_label = Label()
        self._size_label.min_width = 125
        self.size.changed.connect(act(tools.resize))
        self.sam = check_box(
            "Segment Anything: a click is enough",
            "SAM 2.1 outlines an object from a click or a box. It needs the 'deep' extra.",
            act(controller.use_sam),
        )
        self.least_certain = button(
            "", "A correction there helps most.", act(controller.go_to_least_certain)
        )
        self.far = check_box(
            "Also far from my strokes", "Label look-alikes anywhere.", act(self._reach)
        )
        self.outline = toggle("Outline (O)", "Show only the edges.", act(display.toggle_outline))
        self.hide_result = toggle("Hide (H)", "See the image alone.", act(display.toggle_hidden))
        self.live = check_box(
            "Live", "Follow every stroke.", act(lambda live: controller.set_controls(live=live))
        )
        self.segment = button("Segment", _AFRESH, act(controller.segment))
        self.undo = button("Undo", "", act(controller.undo))
        self.redo = button("Redo", "", act(controller.redo))
        self.keep = button(
            "Keep", "Move it to the kept objects, and start afresh.", act(controller.keep)
        )
        self._steps = row(self.undo, self.redo, self.keep)
        self._steps.native.layout().setStretch(2, 1)
        self.undo.min_width = self.redo.min_width = 60
        self.segment.max_width = self.hide_result.max_width = 70
        widgets = [
            self.sam,
            self.classes,
            row(*self.tools.values()),
            row(self._size_label, self.size),
            self.far,
            row(self.outline, self.hide_result, self.segment, self.live),
            self._steps,
            self.least_certain,
        ]
        super().__init__(widgets=[group(*widgets)], labels=False)
        self.margins = (0, 0, 0, 0)

    def refresh(self) -> None:
        controller, workspace, tools = (
            self._controller,
            self._controller.workspace,
            self._controller.tools,
        )
        choices, project, in_hand = workspace.choices, workspace.project, tools.tool
        self.classes.show_classes(tools.classes, tools.label)
        for tool, widget in self.tools.items():
            show_if(widget, tool in choices.step.tools)
            widget.native.setChecked(tool == in_hand)
            text = ("{}\n{}" if "box" in choices.step.tools else "{} ({})").format(
                "Click" if tool == "points" else tool.title(), TOOL_KEYS[tool]
            )
            if widget.text != text:
                widget.text = text
        size = tools.brush_size or 1
        if size > self.size.max:
            self.size.max = size
        set_quietly(self.size, size)
        set_quietly(self._size_label, f"Brush size {size} ( [ ] )")
        set_quietly(self.far, choices.settings.reach == "image")
        set_quietly(self.live, project.controls.live)
        set_quietly(self.sam, choices.settings.prior == "sam2")
        show_if(self.sam, choices.step.seeded and choices.settings.method != "thesis")
        self._show_run()
        show_if(self.far, choices.step.seeded and not choices.step.can_keep)
        self.outline.native.setChecked(controller.display.outline)
        self.hide_result.native.setChecked(controller.display.hidden)
        show_if(self.keep, choices.step.can_keep)
        self.keep.text = "Keep all objects (K)" if choices.wants_objects else "Keep object (K)"
        if self.keep.native.styleSheet() != (
            style := "font-weight: bold" * (not choices.wants_objects)
        ):
            self.keep.native.setStyleSheet(style)  # Found objects count without it.
        for widget, step, keys in (
            (self.undo, project.undoable, shortcut_text(UNDO)),
            (self.redo, project.redoable, shortcut_text(REDO)),
        ):
            widget.enabled = step is not None
            widget.tooltip = f"<p>{widget.text} {escape(step or '')} ({keys})</p>"

    def _show_run(self) -> None:
        workspace, now = self._controller.workspace, self._controller.runs.situation
        unfinished = workspace.choices.result.partial and now.phase in (Phase.IDLE, Phase.CANCELLED)
        if self.segment.text != (text := "Continue" if unfinished else "Segment"):
            self.segment.text = text
            self.segment.tooltip = "Finish the result." if unfinished else _AFRESH
        show_if(self.least_certain, bool(workspace.choices.result.uncertain))
        if workspace.choices.result.uncertain and workspace.axes:
            text = f"{uncertain.offer(workspace.axes, workspace.choices)} ({LEAST_CERTAIN_KEY})"
            if self.least_certain.text != text:
                self.least_certain.text = text

    def _reach(self, far: bool) -> None:
        reach: Any = "image" if far else "local"
        self._controller.workspace.choose(
            "a change of settings", lambda a: with_settings(a, replace(a.settings, reach=reach))
        )


def check_box(text: str, tooltip: str, changed: Any) -> CheckBox:
    box = CheckBox(text=text, tooltip=tooltip)
    box.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.changed.connect(changed)
    return box
