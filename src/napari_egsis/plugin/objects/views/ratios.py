"""Add a column that is the ratio of two others, and remove ratios and thresholds."""

from functools import partial
from typing import Any

from magicgui.widgets import Container, Label, LineEdit

from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.widgets.parts import Choice, button, even_row, row
from napari_egsis.project.options import Ratio

_NO_MEASUREMENTS = ("id", "parent", "probability", "frame", "plane")


class RatioPanel(Container[Any]):
    def __init__(self, controller: ObjectsController) -> None:
        self._controller = controller
        self.title = LineEdit(value="ratio", tooltip="The name of the new column.")
        self.numerator = Choice("numerator", "The column to divide.", lambda _: None)
        self.denominator = Choice("denominator", "The column to divide by.", lambda _: None)
        self.add = button("Add ratio", "Add the column, on every image.", self._add)
        self.drop = menu_button("Remove", "Remove a ratio, or a class's threshold.", self._entries)
        rows = [row(Label(value="="), self.numerator), row(Label(value="÷"), self.denominator)]
        for one in rows:
            one.native.layout().setStretch(1, 1)
        super().__init__(widgets=[self.title, *rows, even_row(self.add, self.drop)], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)
        self.native.layout().addStretch(1)

    def refresh(self) -> None:
        numbers = self._controller.listing.table.iloc[:0].select_dtypes("number")
        titles = [one for one in numbers if one not in _NO_MEASUREMENTS]
        for choice in (self.numerator, self.denominator) if titles else ():
            choice.offer({one: one for one in titles}, choice.value)
        self.add.enabled, self.drop.enabled = bool(titles), bool(self._controller.removable())

    def _add(self) -> None:
        with self._controller.explaining():
            ratio = Ratio(self.title.value.strip(), self.numerator.value, self.denominator.value)
            self._controller.add_ratio(ratio)

    def _entries(self) -> Entries:
        def remove(call: Any) -> None:
            with self._controller.explaining():
                call()

        return {text: partial(remove, call) for text, call in self._controller.removable().items()}
