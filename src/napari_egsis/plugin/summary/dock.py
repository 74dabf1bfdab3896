"""The Summary dock, which lies wide and low under the canvas."""

from functools import partial
from typing import Any

import napari
from magicgui.widgets import Label
from napari.utils.theme import get_theme
from qtpy.QtWidgets import QPlainTextEdit, QStackedWidget

from napari_egsis.measuring.plots.plot import Look
from napari_egsis.plugin.summary.controller import SummaryController
from napari_egsis.plugin.summary.picture import Picture
from napari_egsis.plugin.summary.view import NOTES, SCATTER, TABLE
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import AMBER, Entries, menu_button
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import (
    Choice,
    button,
    even_row,
    group,
    row,
    set_quietly,
    show_if,
)
from napari_egsis.plugin.widgets.table import TableView
from napari_egsis.plugin.widgets.window import follow_sight

_TIPS = {
    "kind": "Choose a heat map of the plate, a table, a plot, or the notes on this summary.",
    "rows": "Choose what each row, point or line stands for.",
    "value": "Choose the column that is shown.",
    "against": "Choose the column along the horizontal axis.",
    "group": "Choose the column whose values each get a box, a color or a mean.",
    "frame": "Choose the frame of the time-lapse. With 'all', an object counts once per frame.",
}
_CONTROLS_WIDTH, _LABEL_WIDTH, _LIST_WIDTH, _SMALLEST, _DPI = 160, 42, 300, (200, 60), 96


class SummaryDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = SummaryController(napari_viewer, self.scheduler)
        self.picture, self.table, self.notes = Picture(), TableView(), QPlainTextEdit()
        self.notes.setReadOnly(True)
        self.picture.clicked.connect(partial(self._do, controller.click))
        self.picture.resized.connect(self._fit_plot)
        self.table.picked.connect(partial(self._do, controller.go_to))
        self.table.heading_clicked.connect(controller.sort)
        self._pages = QStackedWidget()
        for page in (self.picture, self.table, self.notes):
            self._pages.addWidget(page)
        self._pages.setMinimumSize(*_SMALLEST)
        self.choices = {
            name: Choice(name, tip, partial(self._do, controller.choose, name))
            for name, tip in _TIPS.items()
        }
        self._captions = {name: Label() for name in ("value", "against", "group", "frame")}
        self._lines = {
            name: row(label, self.choices[name]) for name, label in self._captions.items()
        }
        for name, label in self._captions.items():
            label.native.setFixedWidth(_LABEL_WIDTH)
            self.choices[name].native.view().setMinimumWidth(_LIST_WIDTH)
        self.update_button = button(
            "Update", "Summarise the present set on all images of the project.", controller.update
        )
        self.plate_map = menu_button(
            "Plate map", "Give each well its treatment and dose from a file.", self._map_entries
        )
        self.save = menu_button("Save", "Save the plot or the tables.", self._save_entries)
        bar = row(
            even_row(self.choices["kind"], self.choices["rows"]),
            self.update_button,
            self.plate_map,
            self.save,
        )
        self._columns = group(*self._lines.values())
        self._columns.native.layout().addStretch(1)
        self._columns.native.setFixedWidth(_CONTROLS_WIDTH)
        top = row(self._columns)
        top.native.layout().insertWidget(0, self._pages, 1)
        # With room for two lines, a new status does not move the points under the mouse.
        self.status.native.setMinimumHeight(2 * self.status.native.fontMetrics().lineSpacing() + 4)
        self.build(controller, top, stretch=False, head=[bar], foot=[self.status])
        self._body.native.layout().setStretchFactor(top.native, 1)
        self.guard_work(controller.session)
        controller.viewer.events.theme.connect(self._fit_plot)
        self.scheduler.post(lambda: follow_sight(self.native, controller.set_in_sight))

    def refresh(self) -> None:
        controller = self.controller
        view = controller.view
        kind = view["kind"] if view else ""
        notes = view.summaries.notes if view else []
        for name, choice in self.choices.items():
            offers = view.offers(name) if view else []
            titles = {f"{NOTES} ({len(notes)})" if o == NOTES else str(o): o for o in offers}
            choice.offer(titles, view and view[name])
            show_if(self._lines.get(name, choice), bool(offers))
        show_if(self._columns, bool(view and view.is_plot))
        words = ("Y", "X", "Color") if kind == SCATTER else ("Value", "", "By")
        for label, word in zip(self._captions.values(), (*words, "Frame"), strict=True):
            set_quietly(label, word)
        self._pages.setCurrentWidget({TABLE: self.table, NOTES: self.notes}.get(kind, self.picture))
        self.picture.show_png(controller.picture)
        self.table.show_listing(controller.listing, controller.selected, {})
        if (text := "\n".join(notes) or "There are no notes.") != self.notes.toPlainText():
            self.notes.setPlainText(text)
        style = f"QPushButton {{ background: {AMBER}; color: black }}" * controller.outdated
        if style != self.update_button.native.styleSheet():
            self.update_button.native.setStyleSheet(style)

    def _release(self) -> None:
        super()._release()
        self.controller.viewer.events.theme.disconnect(self._fit_plot)

    def _do(self, action: Any, *arguments: Any) -> None:
        self.guarded(action, *arguments)()

    def _fit_plot(self, _event: Any = None) -> None:
        theme, picture = get_theme(self.controller.viewer.theme), self.picture
        size = picture.width() / _DPI, picture.height() / _DPI
        look = Look(size=size, ink=theme.text.as_hex(), paper=theme.background.as_hex())
        self.controller.set_screen(look, _DPI * picture.devicePixelRatioF())

    def _map_entries(self) -> Entries:
        entries = {"Load from CSV or xlsx…": self.guarded(self._load_map)}
        if known := self.controller.plate_map:
            entries[f"Remove {known.name}"] = self.guarded(self.controller.load_plate_map, None)
        return entries

    def _load_map(self) -> None:
        if path := dialogs.ask_to_open("Load a plate map", "Plate maps (*.csv *.tsv *.txt *.xlsx)"):
            self.controller.load_plate_map(path)

    def _save_entries(self) -> Entries:
        view = self.controller.view
        plots = {
            f"Plot as {ending[1:].upper()}…": self.guarded(self._save_plot, ending)
            if view and view.is_plot
            else None
            for ending in (".svg", ".png")
        }
        return plots | {"Tables as CSV…": self.guarded(self._save_tables) if view else None}

    def _save_plot(self, ending: str) -> None:
        if path := dialogs.ask_to_save("Save the plot", "plot", ending):
            self.controller.save_plot(path)

    def _save_tables(self) -> None:
        view = self.controller.view
        if view and (folder := dialogs.ask_for_folder("Choose a folder for the tables")):
            files = view.summaries.files(folder, tracks=True).values()
            there = ", ".join(path.name for path in files if path.exists())
            question = f"This folder already has {there}. Do you want to replace that?"
            if not there or dialogs.confirm("Replace the tables", question):
                self.controller.save_tables(folder)
