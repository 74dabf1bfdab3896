"""A column, its histogram, and the limits that filter by it."""

import math
from functools import partial
from typing import Any

from magicgui.widgets import Container, LineEdit

from napari_egsis.errors import InputError
from napari_egsis.measuring.conditions import Filter, Range
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.objects.views.histogram import HistogramView
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.widgets.parts import Choice, button, row, set_quietly
from napari_egsis.plugin.workspace.listing import ShownTable
from napari_egsis.workflows.exports.filters import histogram


class FilterPanel(Container[Any]):
    def __init__(self, controller: ObjectsController) -> None:
        self._controller, self._title = controller, ""
        self._shown: tuple[ShownTable, str] | None = None
        self.column = Choice(
            "filter by", "Choose the column that the histogram shows.", self.show_column
        )
        self.low, self.high = (
            LineEdit(tooltip=f"Type the {end} value to keep. Leave it empty for no limit.")
            for end in ("lowest", "highest")
        )
        for limit, hint in ((self.low, "from"), (self.high, "to")):
            limit.native.setPlaceholderText(hint)
            limit.native.editingFinished.connect(self._typed)
        self.reset = button(
            "Clear", "Remove all filters, and show every object again.", controller.clear_filters
        )
        self.bars = HistogramView()
        self.bars.setToolTip(
            "Drag a limit, or click on the bar of a class to leave that class out. A filter "
            "deletes no object."
        )
        self.bars.dragged.connect(self._show_limits)
        self.bars.chosen.connect(self._set)
        self.to_class = menu_button(
            "As class",
            "Give a class to the objects within these limits, on every image.",
            self._classes,
        )
        heading = row(self.column, self.to_class)
        heading.native.layout().setStretch(0, 1)
        super().__init__(widgets=[heading, row(self.low, self.high, self.reset)], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)
        self.native.layout().insertWidget(1, self.bars, 1)

    def show_column(self, title: str) -> None:
        self._title = title
        self.refresh()

    def refresh(self) -> None:
        listing = self._controller.listing
        self.reset.enabled = bool(listing.filters)
        self.column.enabled = not listing.table.empty
        titles = [] if listing.table.empty else list(listing.table)
        if titles and self._title not in titles:
            self._title = next(one for one in titles if one.startswith(("area", "volume")))
        if self._shown == (listing, self._title):
            return
        self._shown = listing, self._title
        self.column.offer(
            {one + " •" * (one in listing.filters): one for one in titles}, self._title
        )
        bars = histogram(listing.table[self._title], listing.passed) if titles else None
        condition = listing.filters.get(self._title)
        self.bars.show_histogram(bars, condition)
        self.low.enabled = self.high.enabled = bool(bars and bars.edges is not None)
        self._show_limits(condition)

    def _classes(self) -> Entries:
        def make(name: str) -> None:
            name = name or dialogs.ask_for_text("New class", "The name of the class:", "positive")
            with self._controller.explaining():
                if name:
                    self._controller.make_class(self._title, name)

        entries: Entries = {name: partial(make, name) for name in self._controller.classes}
        return {**entries, "New class…": partial(make, "")}

    def _show_limits(self, condition: Filter | None) -> None:
        limits = condition if isinstance(condition, Range) else Range()
        for edit, value in ((self.low, limits.low), (self.high, limits.high)):
            if not edit.native.isModified():  # The user is typing.
                set_quietly(edit, f"{value:.10g}" * math.isfinite(value))

    def _typed(self) -> None:
        edits = self.low.native, self.high.native
        if any(edit.isModified() for edit in edits):
            for edit in edits:
                edit.setModified(False)
            with self._controller.explaining():
                limits = _number(self.low.value, -math.inf), _number(self.high.value, math.inf)
                self._controller.set_filter(self._title, Range(*limits))
            self._show_limits(self._controller.listing.filters.get(self._title))

    def _set(self, condition: Filter) -> None:
        with self._controller.explaining():
            self._controller.set_filter(self._title, condition)


def _number(text: str, usual: float) -> float:
    try:
        return float(text) if text.strip() else usual
    except ValueError:
        raise InputError(f"'{text}' is not a number. Write it like 1200 or 0.75.") from None
