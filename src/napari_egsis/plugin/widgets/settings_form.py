"""A widget for each setting, derived from `Settings`."""

from collections.abc import Callable
from dataclasses import Field, fields
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSpinBox, LineEdit, SpinBox
from qtpy.QtWidgets import QFileDialog

from napari_egsis.plugin.widgets.parts import button, row, set_quietly
from napari_egsis.settings import Settings


class SettingsForm:
    def __init__(self, edited: Callable[[str, Any], None]) -> None:
        self.widgets = {item.name: _widget(item) for item in fields(Settings)}
        for name, widget in self.widgets.items():
            if isinstance(widget, LineEdit):
                widget.native.editingFinished.connect(lambda n=name, w=widget: edited(n, w.value))
            else:
                widget.changed.connect(partial(edited, name))
        self.model = _with_folder_button(self.widgets["model"], edited)
        self.prior_model = _with_folder_button(self.widgets["prior_model"], edited)

    def show(self, settings: Settings) -> None:
        for name, widget in self.widgets.items():
            set_quietly(widget, getattr(settings, name))
        thesis = settings.method == "thesis"
        for name in ("reach", "neighbors", "refine", "prior"):
            self.widgets[name].enabled = not thesis
        self.widgets["steps"].enabled = thesis
        self.model.enabled = settings.features == "dinov2"
        self.prior_model.enabled = settings.prior == "sam2"


def _widget(item: Field[Any]) -> Any:
    shared: dict[str, Any] = {"name": item.name, "tooltip": item.metadata["help"]}
    if "choices" in item.metadata:
        return ComboBox(choices=item.metadata["choices"], **shared)
    if "bounds" not in item.metadata:
        return CheckBox(**shared) if isinstance(item.default, bool) else LineEdit(**shared)
    low, high = item.metadata["bounds"]
    spin = (SpinBox if isinstance(item.default, int) else FloatSpinBox)(min=low, max=high, **shared)
    spin.native.setKeyboardTracking(False)  # Or each typed digit would start a run.
    return spin


def _with_folder_button(field: Any, edited: Callable[[str, Any], None]) -> Any:
    def browse() -> None:
        if folder := QFileDialog.getExistingDirectory(None, "Model folder"):
            edited(field.name, folder)

    both = row(field, button("…", "Choose a folder that holds the model.", browse))
    both[1].max_width, both.label = 30, field.label
    return both
