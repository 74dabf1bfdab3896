"""The Objects dock, which lies wide and low under the canvas."""

from functools import partial
from typing import Any

import napari
from magicgui.widgets import Container, Label

from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.units import LITRES
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.objects.views.filtering import FilterPanel
from napari_egsis.plugin.objects.views.ratios import RatioPanel
from napari_egsis.plugin.objects.views.source import SourcePanel
from napari_egsis.plugin.widgets.buttons import toggle
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.export import export_button
from napari_egsis.plugin.widgets.parts import Choice, group, row, set_text, show_if
from napari_egsis.plugin.widgets.table import TableView
from napari_egsis.plugin.widgets.window import follow_sight

_LENGTHS = ("nanometer", "micrometer", "millimeter", "centimeter", "meter")
_PANEL_WIDTH, _CONTROLS_WIDTH, _TABLE_HEIGHT = 230, 116, 60


class ObjectsDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = ObjectsController(napari_viewer, self.scheduler)
        self.view = TableView()
        self.view.setMinimumHeight(_TABLE_HEIGHT)
        self.view.picked.connect(controller.go_to)
        self.view.heading_clicked.connect(controller.sort)
        self.view.class_chosen.connect(lambda *own: self.guarded(controller.set_class, *own)())
        self.filtering, self.source = FilterPanel(controller), SourcePanel(controller)
        self.ratios = RatioPanel(controller)
        self._panel: Container[Any] | None = None
        """The panel that is open beside the table."""
        self.show_filter = toggle(
            "Filter",
            "Leave objects out of the table and the exports by their size, class or any column.",
            partial(self._open, self.filtering),
        )
        self.show_ratios = toggle(
            "Ratio",
            "Add a column that is the ratio of two others, or remove a ratio or a threshold.",
            partial(self._open, self.ratios),
        )
        self.show_source = toggle(
            "Source",
            "Choose the objects, the image and the channels that are measured.",
            partial(self._open, self.source),
        )
        self.unit = Choice(
            "unit",
            "Choose the unit of sizes in the table and the exports. With 'auto', it is the unit of "
            "the image's pixel size.",
            controller.choose_unit,
        )
        self.export = export_button(controller.session)
        controls = group(
            self.export,
            self.show_filter,
            self.show_ratios,
            self.show_source,
            row(Label(value="Unit"), self.unit),
        )
        controls.native.layout().addStretch(1)
        controls.native.setFixedWidth(_CONTROLS_WIDTH)
        for panel in (self.filtering, self.ratios, self.source):
            panel.native.setFixedWidth(_PANEL_WIDTH)
        top = row(self.filtering, self.ratios, self.source, controls)
        top.native.layout().insertWidget(0, self.view, 1)
        self.build(controller, top, stretch=False, foot=[self.status])
        self._body.native.layout().setStretchFactor(top.native, 1)
        self.show_progress_of(controller.session.applying.writer)
        self.guard_work(controller.session)
        self.scheduler.post(lambda: follow_sight(self.native, controller.set_in_sight))

    def refresh(self) -> None:
        controller = self.controller
        self.view.show_listing(controller.listing, controller.selected, controller.classes)
        self.unit.offer(_units("volume" in controller.table, controller.unit), controller.unit)
        count = len(controller.listing.filters)
        set_text(self.show_filter, f"Filter ({count})" if count else "Filter")
        buttons = self.show_filter, self.show_ratios, self.show_source
        for button, panel in zip(buttons, (self.filtering, self.ratios, self.source), strict=True):
            button.native.setChecked(panel is self._panel)
            show_if(panel, panel is self._panel)
            panel.refresh()

    def _open(self, panel: Container[Any]) -> None:
        self._panel = None if panel is self._panel else panel
        self.refresh()


def _units(of_volumes: bool, chosen: str | None) -> dict[str, str | None]:
    """The units on offer, by their titles. Litres are for volumes."""
    power = "³" if of_volumes else "²"
    units: dict[str, str | None] = {"auto": None, "pixels": PIXEL}
    units |= {SYMBOLS[name] + power: name for name in _LENGTHS}
    return units | {name: name for name in LITRES if of_volumes or name == chosen}
