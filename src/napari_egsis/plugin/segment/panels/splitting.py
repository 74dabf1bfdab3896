"""The controls that say how a classifier's result is split into objects."""

from dataclasses import fields, replace
from typing import Any

from magicgui.widgets import Container, FloatSpinBox, Label, Slider
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.parts import check_box, group, row, set_quietly, show_if
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.settings import Settings

_STEPS = 10
"""The number of the slider's steps to either side."""


class SplittingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, act = controller.workspace, controller.action
        self.as_objects = check_box(
            "Split into objects",
            "Give each object its own id, so that it is counted and measured.",
            act(self._choose_objects),
        )
        self.parting = Slider(
            min=-_STEPS,
            max=_STEPS,
            readout=False,
            tracking=False,
            tooltip="Move it right if touching cells stay together, and left if cells are cut up.",
        )
        self.parting.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.parting.changed.connect(act(lambda step: self._set(parting=step / _STEPS)))
        self._parting_label = Label()
        self._parting_label.min_width = 160
        (size,) = (item.metadata for item in fields(Settings) if item.name == "min_size")
        self.min_size = FloatSpinBox(  # magicgui's SpinBox cannot show a word for 0.
            max=size["bounds"][1],
            step=10,
            tooltip="Smaller objects are dropped. On 'auto', your examples set the size.",
        )
        self.min_size.native.setDecimals(0)
        self.min_size.native.setKeyboardTracking(False)
        self.min_size.native.setSpecialValueText("auto")
        self.min_size.native.setFixedWidth(110)
        self.min_size.changed.connect(act(lambda size: self._set(min_size=int(size))))
        self._details = group(
            row(self._parting_label, self.parting),
            row(name := Label(value="Minimum size in pixels"), self.min_size),
        )
        name.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        super().__init__(widgets=[self.as_objects, self._details], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)

    def refresh(self) -> None:
        choices = self._workspace.choices
        settings, optional = choices.settings, choices.step.finds_objects is None
        show_if(self, (choices.wants_objects or optional) and "splitting" in choices.step.controls)
        show_if(self.as_objects, optional)
        show_if(self._details, choices.wants_objects)
        set_quietly(self.as_objects, choices.wants_objects)
        amount = f"{settings.parting:+.1f}".replace("+0.0", "0")
        set_quietly(self._parting_label, f"Split touching objects: {amount}")
        set_quietly(self.parting, round(settings.parting * _STEPS))
        set_quietly(self.min_size, settings.min_size)

    def _choose_objects(self, as_objects: bool) -> None:
        self._workspace.choose("a change of settings", lambda a: replace(a, as_objects=as_objects))

    def _set(self, **changes: Any) -> None:
        self._workspace.choose(
            "a change of settings", lambda a: with_settings(a, replace(a.settings, **changes))
        )
