"""The Segment dock's folded sections: trimaps, overlays and settings."""

from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, PushButton

from napari_egsis.io.settings_file import read_settings, write_settings
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.widgets.parts import (
    Choice,
    Fold,
    button,
    group,
    row,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.widgets.settings_form import SettingsForm
from napari_egsis.plugin.workspace.importing import import_seeds, import_trimap, importable
from napari_egsis.project.edits.setup import with_settings
from napari_egsis.settings import PRESETS, Settings
from napari_egsis.workflows.overlays import OVERLAYS

_ELSEWHERE = ("reach", "model", "parting", "min_size", "prior", "prior_model", "channels")
"""The settings that have a control of their own."""


def import_button(controller: SegmentController, *, trimaps: bool) -> PushButton:
    workspace, take = controller.workspace, import_trimap if trimaps else import_seeds

    def use(layer: Any) -> None:
        take(workspace, layer)
        controller.tools.use("brush")

    def entries() -> Entries:
        layers = importable(workspace, trimaps=trimaps)
        offered: Entries = {layer.name: partial(controller.action(use), layer) for layer in layers}
        return offered or {"No such layer is open": None}

    if trimaps:
        return menu_button(
            "From trimap", "Use an open layer that holds a trimap as the marks.", entries
        )
    return menu_button("From layer", "Use your own labels, points or shapes as marks.", entries)


class Trimaps(Fold):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, act = controller.workspace, controller.action
        self.from_trimap = import_button(controller, trimaps=True)
        self.preset = Choice(
            "preset", "'thesis' is EGSIS as published.", act(partial(_use_settings, controller))
        )
        super().__init__(
            "Trimap and thesis preset", self.from_trimap, group(self.preset, labels=True)
        )

    def refresh(self) -> None:
        """A preset leaves the reach, the prior and the channels, which have their own controls."""
        settings = self._workspace.choices.settings
        names = ("reach", "prior", "prior_model", "channels")
        left = {name: getattr(settings, name) for name in names}
        presets = {name: replace(one, **left) for name, one in PRESETS.items()}
        own = {} if settings in presets.values() else {"as under Advanced": settings}
        self.preset.offer(presets | own, settings)


class Advanced(Fold):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace, act = controller, controller.workspace, controller.action
        self.form = SettingsForm(act(self._edit))
        plain = [one for name, one in self.form.widgets.items() if name not in _ELSEWHERE]
        self.load = button("Load settings…", "Read a settings file.", act(self._read))
        self.save = button(
            "Save settings…", "Write a file that the command line takes too.", act(self._save)
        )
        self.release_edits = button(
            "Drop edits of the result",
            "Let the result be computed again where you painted into it.",
            act(self._release_edits),
        )
        self.made_with, self.from_layer = text_label(), import_button(controller, trimaps=False)
        super().__init__(
            "Advanced",
            group(*plain, self.form.model, self.form.prior_model, labels=True),
            self.made_with,
            row(self.load, self.save),
            self.from_layer,
            self.release_edits,
        )

    def refresh(self) -> None:
        self.form.show(self._workspace.choices.settings)
        self.release_edits.enabled = bool(self._workspace.choices.edits)
        names = " and ".join(self._workspace.choices.result.weights.values())
        set_quietly(self.made_with, f"The result was made with {names}.")
        show_if(self.made_with, bool(names))

    def _edit(self, name: str, value: Any) -> None:
        _use_settings(self._controller, replace(self._workspace.choices.settings, **{name: value}))

    def _release_edits(self) -> None:
        self._workspace.change("dropping the edits", self._workspace.needed()[0].without_result())

    def _read(self) -> None:
        if path := dialogs.ask_to_open("Load settings", "Settings (*.json *.txt)"):
            _use_settings(self._controller, read_settings(path))

    def _save(self) -> None:
        if path := dialogs.ask_to_save("Save settings", "settings", ".json"):
            write_settings(path, self._workspace.choices.settings)


class Overlays(Fold):
    def __init__(self, controller: SegmentController) -> None:
        self._controller = controller
        self.boxes = {name: CheckBox(text=name, tooltip=tip) for name, tip in OVERLAYS.items()}
        for box in self.boxes.values():
            box.changed.connect(self._choose)
        super().__init__("Show the uncertainty", *self.boxes.values())

    def refresh(self) -> None:
        for name, box in self.boxes.items():
            set_quietly(box, name in self._controller.workspace.project.controls.overlays)

    def _choose(self) -> None:
        chosen = tuple(name for name, box in self.boxes.items() if box.value)
        self._controller.action(partial(self._controller.set_controls, overlays=chosen))()


def _use_settings(controller: SegmentController, settings: Settings) -> None:
    controller.workspace.choose("a change of settings", lambda a: with_settings(a, settings))
