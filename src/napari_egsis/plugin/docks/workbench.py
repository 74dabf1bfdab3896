"""The Segment dock."""

from dataclasses import replace
from functools import partial
from typing import Any

import napari
from magicgui.widgets import CheckBox
from napari.layers import Image, Labels

from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.engine.settings import PRESETS, Settings
from napari_egsis.files.settings_file import read_settings, write_settings
from napari_egsis.files.work import SUFFIX
from napari_egsis.plugin.control.overlays import OVERLAYS
from napari_egsis.plugin.control.tools import Tool
from napari_egsis.plugin.control.workbench import Workbench
from napari_egsis.plugin.docks import dialogs
from napari_egsis.plugin.docks.class_list import ClassList
from napari_egsis.plugin.docks.dock import Dock
from napari_egsis.plugin.docks.image_options import ImageOptions
from napari_egsis.plugin.docks.parts import Choice, Fold, Sheet, button, group, row
from napari_egsis.plugin.docks.settings_form import SettingsForm

_TOOLS: dict[Tool, str] = {
    "brush": "Paint strokes of the chosen class.",
    "points": "Click points of the chosen class.",
    "box": "Drag a rectangle around the object.",
    "lasso": "Draw a loop around the object.",
}
_MAX_ROWS = 1000


class WorkbenchDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        bench = self.bench = Workbench(napari_viewer, self.scheduler)
        act, tools = bench.action, bench.tools
        self.image = Choice("image", "The image to segment.", act(bench.selection.choose_image))
        self.seeds = Choice(
            "seeds",
            "Strokes: 1 is background, and 0 unlabelled.",
            act(bench.selection.choose_seeds),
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
            "Open an image with its seeds and truth, or saved work.",
            partial(dialogs.open_case, napari_viewer),
        )
        self.classes = ClassList(
            act(tools.choose_class), act(tools.edit_class), act(tools.add_class)
        )
        self.tools = {
            name: button(name.title(), tip, partial(act(tools.use), name))
            for name, tip in _TOOLS.items()
        }
        self.segment = button("Segment", "Segment now.", bench.segment)
        self.live = CheckBox(text="Live", value=bench.live, tooltip="Follow every stroke.")
        self.live.changed.connect(act(partial(setattr, bench, "live")))
        self.live.max_width = 70
        self.keep = button(
            "Keep object",
            "Move the object to the layer of kept objects, and start afresh (K).",
            bench.keep,
        )
        self.undo_keep = button(
            "Undo keep", "Take back the last kept object, with its strokes.", bench.undo_keep
        )
        self.save = button(
            "Save work…",
            "Save image, seeds, classes, objects and settings in one file.",
            self._save,
        )
        self.form, self.image_options = SettingsForm(act(self._edit_setting)), ImageOptions(bench)
        self.overlays = {name: CheckBox(text=name, tooltip=tip) for name, tip in OVERLAYS.items()}
        for box in self.overlays.values():
            box.changed.connect(act(self._choose_overlays))
        self.objects = Sheet()
        self.objects.min_height = 150
        bench.measured.connect(self._show_objects)
        self.export = button(
            "Export CSV…",
            "Save the table.",
            self.guarded(lambda: dialogs.export_table(bench.objects, "objects")),
        )
        self.folds = [
            self.image_options,
            self._advanced(),
            Fold("See why", *self.overlays.values()),
            Fold("Kept objects", self.objects, self.export),
        ]
        self.status.min_height = 48
        self.build(
            bench,
            group(self.image, self.seeds, self.preset, self.form.widgets["reach"], labels=True),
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
            "K": bench.keep,
        }
        for key, action in self._keys.items():
            napari_viewer.bind_key(key, _ignoring_viewer(action), overwrite=True)

    def refresh(self) -> None:
        bench, selection = self.bench, self.bench.selection
        self.image.offer_layers(selection.offered(Image), selection.image)
        self.seeds.offer_layers(selection.offered(Labels), selection.seeds)
        custom = {} if bench.settings in PRESETS.values() else {"custom": bench.settings}
        self.preset.offer(PRESETS | custom, bench.settings)
        self.classes.show_classes(bench.tools.classes, bench.tools.current)
        self.form.show(bench.settings)
        self.image_options.refresh()

    def shut(self) -> None:
        super().shut()
        for key in self._keys:
            self.bench.viewer.bind_key(key, None, overwrite=True)

    def _advanced(self) -> Fold:
        plain = [
            widget for name, widget in self.form.widgets.items() if name not in ("reach", "model")
        ]
        self.load_settings = button(
            "Load settings…", "Read a settings file.", self.bench.action(self._load_settings)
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
        self.bench.settings = settings

    def _edit_setting(self, name: str, value: Any) -> None:
        self._use_settings(replace(self.bench.settings, **{name: value}))

    def _choose_overlays(self, _: bool) -> None:
        self.bench.overlays = frozenset(name for name, box in self.overlays.items() if box.value)

    def _show_objects(self) -> None:
        self.objects.show_table(self.bench.objects.tail(_MAX_ROWS))

    def _save(self) -> None:
        image = self.bench.selection.image
        if path := dialogs.ask_to_save("Save work", image.name if image else "work", SUFFIX):
            self.bench.save(path)

    def _load_settings(self) -> None:
        if path := dialogs.ask_to_open("Load settings", "Settings (*.json *.txt)"):
            self._use_settings(read_settings(path))

    def _save_settings(self) -> None:
        if path := dialogs.ask_to_save("Save settings", "settings", ".json"):
            write_settings(path, self.bench.settings)


def _ignoring_viewer(action: Any) -> Any:
    return lambda _viewer: action()
