"""The Segment dock's panel for objects: how they are split, proofreading, and their table."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

from magicgui.widgets import Container, FloatSpinBox, Label, Slider
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import CORRECTION_KEYS, SUSPECT_KEY
from napari_egsis.plugin.segment.panels.painting import check_box
from napari_egsis.plugin.segment.proofreading import HINTS
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button, toggle
from napari_egsis.plugin.widgets.parts import button, row, set_quietly, show_if
from napari_egsis.plugin.widgets.window import OBJECTS
from napari_egsis.plugin.workspace.importing_objects import object_layers
from napari_egsis.project.edits.importing import LINK
from napari_egsis.project.edits.linking import can_link
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.settings import Settings

_STEPS = 10
"""Of the slider, to either side."""


class ObjectsPanel(Container[Any]):
    def __init__(self, controller: SegmentController, open_dock: Callable[[str], Any]) -> None:
        self._controller, self._workspace = controller, controller.workspace
        act, proofreading = controller.action, controller.proofreading
        self.as_objects = check_box(
            "Split into objects",
            "Give each object its own id, to count it.",
            act(self._choose_objects),
        )
        self.parting = Slider(
            min=-_STEPS,
            max=_STEPS,
            readout=False,
            tracking=False,
            tooltip="To the left, fewer touching objects are split, and to the right more.",
        )
        self.parting.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.parting.changed.connect(act(lambda step: self._set(parting=step / _STEPS)))
        self._parting_label = Label()
        self._parting_label.min_width = 78
        (size,) = (item.metadata for item in fields(Settings) if item.name == "min_size")
        self.min_size = FloatSpinBox(  # magicgui's SpinBox cannot show a word for 0.
            max=size["bounds"][1],
            step=10,
            tooltip="The minimum size of an object, in pixels. On 'auto', the painted ones set it.",
        )
        self.min_size.native.setDecimals(0)
        self.min_size.native.setKeyboardTracking(False)
        self.min_size.native.setSpecialValueText("auto")
        self.min_size.native.setFixedWidth(96)
        self.min_size.changed.connect(act(lambda size: self._set(min_size=int(size))))
        self.tools = {
            tool: toggle(
                f"{tool.title()}\n{key}",
                f"{HINTS[tool]} Hold Space to pan.",
                partial(act(proofreading.use), tool),
            )
            for tool, key in CORRECTION_KEYS.items()
        }
        self.next_uncertain = button(
            f"Next uncertain\nobject ({SUSPECT_KEY})",
            "Go through the likeliest errors.",
            act(proofreading.next_suspect),
        )
        self.bring = menu_button(
            "Import",
            "Proofread and measure labels from elsewhere, such as Cellpose's or StarDist's.",
            self._entries,
        )
        self.table = button(
            "Table", "Measure the objects, and export them.", partial(open_dock, OBJECTS)
        )
        self.table.native.setStyleSheet("font-weight: bold")
        self._size_label = Label(value="Min. size")
        self._sizes = row(
            self.as_objects, self._parting_label, self.parting, self._size_label, self.min_size
        )
        self._tools = row(*self.tools.values(), self.next_uncertain)
        for number, widget in enumerate(self.tools.values()):
            widget.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._tools.native.layout().setStretch(number, 1)
        self.total = Label()
        self._ends = row(self.total, self.bring, self.table)
        super().__init__(widgets=[self._sizes, self._ends, self._tools], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self.refresh()  # Or the dock would be as wide as all these at once.

    def refresh(self) -> None:
        choices, in_hand = self._workspace.choices, self._controller.proofreading.tool
        settings, any_objects = choices.settings, bool(choices.objects) or choices.is_proofread
        optional, wanted = choices.step.finds_objects is None, choices.wants_objects
        parting = f"Splitting {settings.parting:+.1f}".replace("+0.0", "0")
        show_if(self._sizes, wanted or optional)
        show_if(self.as_objects, optional)
        show_if(self._parting_label, not optional)
        for widget in (self.parting, self._size_label, self.min_size):
            show_if(widget, wanted)
        _name(self.as_objects, parting if wanted else "Split into objects")
        set_quietly(self.as_objects, wanted)
        set_quietly(self._parting_label, parting)
        set_quietly(self.parting, round(settings.parting * _STEPS))
        set_quietly(self.min_size, settings.min_size)
        show_if(self._tools, wanted or any_objects)
        show_if(self.total, wanted or any_objects)
        show_if(self.table, wanted or any_objects)
        _name(self.bring, "Import" if wanted or any_objects else "Import objects")
        self._tools.enabled = any_objects or choices.result.has_objects
        for tool, one in self.tools.items():
            one.native.setChecked(tool == in_hand)
        show_if(self._ends, wanted or any_objects or choices.step.can_keep)
        total, self.total.tooltip = advice.total(choices)
        set_quietly(self.total, total)

    def _choose_objects(self, as_objects: bool) -> None:
        self._workspace.choose("a change of settings", lambda a: replace(a, as_objects=as_objects))

    def _set(self, **changes: Any) -> None:
        self._workspace.choose(
            "a change of settings", lambda a: with_settings(a, replace(a.settings, **changes))
        )

    def _entries(self) -> Entries:
        take = self._controller.action(self._controller.proofreading.import_from)

        def from_file() -> None:
            if path := dialogs.ask_to_open("Import objects", dialogs.ANY_FILE):
                take(path)

        layers = {f"From '{x.name}'": partial(take, x) for x in object_layers(self._workspace)}
        entries: Entries = layers | {"From a file…": from_file}
        if (present := self._workspace.present) and can_link(present):
            return {**entries, LINK: self._controller.action(self._controller.proofreading.link)}
        return entries


def _name(widget: Any, text: str) -> None:
    if widget.text != text:
        widget.text = text
