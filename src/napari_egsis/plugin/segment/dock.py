"""The Segment dock."""

from dataclasses import replace
from functools import partial
from typing import Any

import napari
from magicgui.widgets import CheckBox
from napari.layers import Image, Labels

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.io.settings_file import read_settings, write_settings
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.class_list import ClassList
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.image_options import ImageOptions
from napari_egsis.plugin.segment.overlays import OVERLAYS
from napari_egsis.plugin.segment.tools import Tool
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import Choice, Fold, Sheet, button, group, row, text_label
from napari_egsis.plugin.widgets.settings_form import SettingsForm
from napari_egsis.settings import PRESETS, Settings

_TOOLS: dict[Tool, str] = {
    "brush": "Paint strokes of the chosen class.",
    "points": "Click points of the chosen class.",
    "box": "Drag a rectangle around the object.",
    "lasso": "Draw a loop around the object.",
}
_MAX_ROWS = 1000


class SegmentDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = SegmentController(napari_viewer, self.scheduler)
        act, tools = controller.action, controller.tools
        self.image = Choice(
            "image", "The image to segment.", act(controller.selection.choose_image)
        )
        self.about = text_label()
        self.seeds = Choice(
            "seeds",
            "Strokes: 1 is background, and 0 unlabelled.",
            act(controller.selection.choose_seeds),
        )
        self.preset = Choice("preset", "'thesis' is EGSIS as published.", act(self._use_settings))
        self.new_seeds = button(
            "New seeds", "Add an empty seeds layer, and take the brush.", act(tools.new_seeds)
        )
        self.from_trimap = button(
            "From trimap", "Make seeds of the selected trimap layer.", act(tools.from_trimap)
        )
        self.open_case = button(
            "Open case…",
            "Open an image with its calibration, seeds and truth, or saved work. For OME-Zarr, "
            "choose the zarr.json or .zattrs in its folder.",
            partial(dialogs.open_case, napari_viewer),
        )
        self.classes = ClassList(
            act(tools.choose_class), act(tools.edit_class), act(tools.add_class)
        )
        self.tools = {
            name: button(name.title(), tip, partial(act(tools.use), name))
            for name, tip in _TOOLS.items()
        }
        self.segment = button("Segment", "Segment now.", controller.segment)
        self.live = CheckBox(text="Live", value=controller.live, tooltip="Follow every stroke.")
        self.live.changed.connect(act(partial(setattr, controller, "live")))
        self.live.max_width = 70
        self.keep = button(
            "Keep object",
            "Move the object to the layer of kept objects, and start afresh (K).",
            controller.keep,
        )
        self.undo_keep = button(
            "Undo keep", "Take back the last kept object, with its strokes.", controller.undo_keep
        )
        self.save = button(
            "Save work…",
            "Save image, seeds, classes, objects and settings in one file.",
            self._save,
        )
        self.form, self.image_options = (
            SettingsForm(act(self._edit_setting)),
            ImageOptions(controller),
        )
        self.overlays = {name: CheckBox(text=name, tooltip=tip) for name, tip in OVERLAYS.items()}
        for box in self.overlays.values():
            box.changed.connect(act(self._choose_overlays))
        self.objects = Sheet()
        self.objects.min_height = 150
        controller.measured.connect(self._show_objects)
        self.export = button(
            "Export CSV…",
            "Save the table.",
            self.guarded(lambda: dialogs.export_table(controller.objects, "objects")),
        )
        self.folds = [
            self.image_options,
            self._advanced(),
            Fold("See why", *self.overlays.values()),
            Fold("Kept objects", self.objects, self.export),
        ]
        self.status.min_height = 48
        self.build(
            controller,
            group(self.image, self.seeds, self.preset, self.form.widgets["reach"], labels=True),
            self.about,
            row(self.new_seeds, self.from_trimap, self.open_case),
            self.classes,
            row(*self.tools.values()),
            row(self.segment, self.live),
            self.activity,
            self.status,
            row(self.keep, self.undo_keep, self.save),
            *self.folds,
        )
        self._keys = {
            "Q": partial(act(tools.choose_class), BACKGROUND),
            "W": act(tools.next_object),
            "K": controller.keep,
        }
        for key, action in self._keys.items():
            napari_viewer.bind_key(key, _ignoring_viewer(action), overwrite=True)

    def refresh(self) -> None:
        controller, selection = self.controller, self.controller.selection
        self.image.offer_layers(selection.offered(Image), selection.image)
        self.seeds.offer_layers(selection.offered(Labels), selection.seeds)
        custom = {} if controller.settings in PRESETS.values() else {"custom": controller.settings}
        self.preset.offer(PRESETS | custom, controller.settings)
        self.classes.show_classes(controller.tools.classes, controller.tools.current)
        self.form.show(controller.settings)
        self.image_options.refresh()
        self.about.value = advice.about(selection)
        self.about.visible = bool(self.about.value)

    def shut(self) -> None:
        super().shut()
        for key in self._keys:
            self.controller.viewer.bind_key(key, None, overwrite=True)

    def _advanced(self) -> Fold:
        plain = [
            widget for name, widget in self.form.widgets.items() if name not in ("reach", "model")
        ]
        self.load_settings = button(
            "Load settings…", "Read a settings file.", self.controller.action(self._load_settings)
        )
        self.save_settings = button(
            "Save settings…",
            "Write a file that the command line takes too.",
            self.guarded(self._save_settings),
        )
        return Fold(
            "Advanced",
            group(*plain, self.form.model, labels=True),
            row(self.load_settings, self.save_settings),
        )

    def _use_settings(self, settings: Settings) -> None:
        self.controller.settings = settings

    def _edit_setting(self, name: str, value: Any) -> None:
        self._use_settings(replace(self.controller.settings, **{name: value}))

    def _choose_overlays(self, _: bool) -> None:
        self.controller.overlays = frozenset(
            name for name, box in self.overlays.items() if box.value
        )

    def _show_objects(self) -> None:
        self.objects.show_table(self.controller.objects.tail(_MAX_ROWS))

    def _save(self) -> None:
        image = self.controller.selection.image
        if path := dialogs.ask_to_save("Save work", image.name if image else "work", SUFFIX):
            self.controller.save(path)

    def _load_settings(self) -> None:
        if path := dialogs.ask_to_open("Load settings", "Settings (*.json *.txt)"):
            self._use_settings(read_settings(path))

    def _save_settings(self) -> None:
        if path := dialogs.ask_to_save("Save settings", "settings", ".json"):
            write_settings(path, self.controller.settings)


def _ignoring_viewer(action: Any) -> Any:
    return lambda _viewer: action()
