"""The Objects dock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
from magicgui.widgets import Container

from napari_egsis.io.outlines.formats import FORMATS
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.objects.label_layers import stacks_for
from napari_egsis.plugin.objects.views.filtering import FilterPanel
from napari_egsis.plugin.objects.views.table import TableView
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import Choice, Several, button, group, row, show_if
from napari_egsis.plugin.widgets.window import follow_sight

_OWN = "(the Segment dock's)"
_STACKS = {"volume": "a volume", "planes": "separate planes", "frames": "frames in time"}


class ObjectsDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = ObjectsController(napari_viewer, self.scheduler)
        self.objects, self.image, self.stack = (
            Choice(label, tooltip, partial(controller.choose, name))
            for name, label, tooltip in (
                ("labels", "objects", "The Segment dock's, or any layer with an id per object."),
                ("image", "image", "It gives the intensities and the pixel size."),
                ("stack", "stack", "An id is one object in a volume, or one in each plane."),
            )
        )
        self.channels = Several(
            "channels",
            "Further layers whose intensities are measured.",
            partial(controller.choose, "channels"),
        )
        self.view, self.filtering = TableView(), FilterPanel(controller)
        self.view.setMinimumHeight(130)
        self.view.picked.connect(controller.go_to)
        self.view.heading_clicked.connect(controller.sort)
        sheet: Container[Any] = group()
        sheet.native.layout().addWidget(self.view)
        self.save = button(
            "Save CSV…",
            "The rows that pass the filters.",
            self._saving("Save the table", ".csv", controller.save_table),
        )
        self.export = menu_button("Export", "All images' tables, and outlines.", self._entries)
        self.status.min_height = 36  # Two lines, so that the table stays in place.
        self.build(
            controller,
            group(self.objects, self.image, self.channels, self.stack, labels=True),
            self.status,
            sheet,
            self.filtering,
            row(self.save, self.export),
            stretch=False,
        )
        self._body.native.layout().setStretchFactor(sheet.native, 1)
        self.show_progress_of(controller.exporter)
        self.guard_work(controller.session)
        self.scheduler.post(lambda: follow_sight(self.native, controller.set_in_sight))

    def refresh(self) -> None:
        controller, choices = self.controller, self.controller.choices
        layers = {layer.name: layer for layer in choices.offered()}
        self.objects.offer({_OWN: None} | layers, choices.labels)
        self.image.offer_layers(image_layers(controller.viewer), choices.image)
        channels = choices.offered_channels()
        self.channels.offer_layers(channels, [x for x in choices.channels if x in channels])
        measurement = controller.measurement
        stacks = stacks_for(measurement) if measurement and choices.labels else []
        self.stack.offer({_STACKS[one]: one for one in stacks}, measurement and measurement.stack)
        show_if(self.image, bool(choices.labels))
        show_if(self.stack, bool(stacks))
        self.view.show_listing(controller.listing, controller.selected)
        self.filtering.refresh()
        self.save.enabled = measurement is not None

    def _entries(self) -> Entries:
        controller = self.controller
        any_objects = any(one.objects for one in controller.workspace.project.annotations)
        every = self._saving("Save all tables", ".csv", controller.save_project_table, "all")
        entries = {"One CSV of all the project's images…": every if any_objects else None}
        for kind in FORMATS:
            save = partial(controller.save_outlines, kind=kind)
            saving = self._saving("Save the outlines", kind.suffix, save)
            entries[f"Outlines as {kind.title}…"] = saving if controller.measurement else None
        return entries

    def _saving(
        self, title: str, suffix: str, save: Callable[[Path], None], name: str = ""
    ) -> Callable[[], None]:
        def ask() -> None:
            stem = name or Path(self.controller.needed().name).name
            if path := dialogs.ask_to_save(title, f"{stem} objects", suffix):
                save(path)

        return self.guarded(ask)
