"""A listing on screen. Only the cells in sight are ever turned into text."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QMenu, QStyledItemDelegate, QTableView

from napari_egsis.core.arrays import Array
from napari_egsis.measuring.conditions import category_text
from napari_egsis.plugin.widgets.buttons import CHOSEN
from napari_egsis.plugin.workspace.listing import ShownTable

_ROOT = QModelIndex()
_TEXT, _ALIGNMENT = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.TextAlignmentRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_MOVES = {getattr(Qt.Key, f"Key_{key}") for key in ("Up", "Down", "PageUp", "PageDown")}
_LONG = re.compile("^(intensity|touches|bbox)_")
_DIGITS, _ROWS_MEASURED, _WIDEST, _PADDING = 4, 5, 240, 12


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.listing = ShownTable()
        self.names: list[str] = []
        self._columns: list[Array] = []
        self._decimals: list[int] = []

    def show(self, listing: ShownTable) -> None:
        self.beginResetModel()
        if listing.table is not self.listing.table:
            self.names = list(listing.table.columns)
            self._columns = [listing.table[name].to_numpy() for name in self.names]
            self._decimals = list(map(_decimals, self._columns))
        self.listing = listing
        self.endResetModel()

    def rowCount(self, parent: Any = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.listing.rows)

    def columnCount(self, parent: Any = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.names)

    def headerData(self, section: int, orientation: Any, role: int = _TEXT) -> Any:
        """A column's heading, in two lines so that more columns fit."""
        if role != _TEXT or orientation != Qt.Orientation.Horizontal:
            return None
        name = self.names[section]
        arrow = (" ▼" if self.listing.descending else " ▲") * (name == self.listing.sorted_by)
        lines = name.rsplit(" (", 1)
        return (f"{lines[0]}\n({lines[1]}" if lines[1:] else _LONG.sub("\\g<0>\n", name)) + arrow

    def data(self, index: Any, role: int = _TEXT) -> Any:
        column = self._columns[index.column()]
        if role != _TEXT:
            return _RIGHT if role == _ALIGNMENT and column.dtype.kind in "iuf" else None
        return self._text(index.column(), column[self.listing.rows[index.row()]])

    def extremes(self, column: int) -> list[str]:
        """The texts of a column's minimum and maximum, one of which is its longest number."""
        values = self.listing.table.iloc[:, column]
        ends = (values.min(), values.max()) if values.dtype.kind in "iuf" else ()
        return [self._text(column, value) for value in ends]

    def _text(self, column: int, value: Any) -> str:
        if pd.isna(value):
            return ""
        if (kind := self._columns[column].dtype.kind) == "f":
            return f"{value:.{self._decimals[column]}f}"
        return category_text(value) if kind == "b" else str(value)


class _DropDown(QStyledItemDelegate):
    """Draws a cell with an arrow, which says that a click opens a list."""

    def paint(self, painter: Any, option: Any, index: Any) -> None:
        super().paint(painter, option, index)
        painter.drawText(option.rect.adjusted(0, 0, -3, 0), _RIGHT, "▾")

    def sizeHint(self, option: Any, index: Any) -> Any:
        size = super().sizeHint(option, index)
        size.setWidth(size.width() + 2 * _PADDING)
        return size


class TableView(QTableView):
    picked = Signal(int)
    """Emitted with the row of the table that the user chose."""
    heading_clicked = Signal(str)
    class_chosen = Signal(int, int)
    """Emitted with a row of the table, and the id of the class that the user chose for it."""

    def __init__(self) -> None:
        super().__init__()
        self._model, self._quiet = _Model(self), False
        self._selected: int | None = None
        self._classes: Mapping[str, int] = {}
        self._drop_down, self.class_menu = _DropDown(self), QMenu(self)
        self.class_menu.setStyleSheet("QMenu { border: 1px solid gray }")
        self.clicked.connect(self._offer_classes)
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet(f"QTableView::item:selected {{ {CHOSEN} }}")
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        headings: Any = self.horizontalHeader()
        headings.setHighlightSections(False)  # Highlighting would look at every row.
        headings.setResizeContentsPrecision(_ROWS_MEASURED)
        headings.setMaximumSectionSize(_WIDEST)
        headings.sectionClicked.connect(
            lambda column: self.heading_clicked.emit(self._model.names[column])
        )
        side: Any = self.verticalHeader()
        side.hide()
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self.fontMetrics().height() + 4)

    def show_listing(
        self, listing: ShownTable, selected: int | None, classes: Mapping[str, int]
    ) -> None:
        """Show a table, and scroll to the `selected` row when that or the order changes.

        A click in the column of classes offers `classes`, if there are any.
        """
        self._classes = classes
        before, names = self._model.listing, self._model.names
        if listing is before and selected == self._selected:
            return
        bars: Any = self.horizontalScrollBar(), self.verticalScrollBar()
        across, down = (bar.value() for bar in bars)
        self._quiet = True
        if listing is not before:
            self._model.show(listing)
        if listing.table is not before.table:
            self.class_menu.close()  # Its row may now be another object's.
            for column, name in enumerate(self._model.names):
                own: Any = self._drop_down if classes and name == "class" else None
                self.setItemDelegateForColumn(column, own)
            self._fit_columns(afresh=names != self._model.names)
        if (listing.sorted_by, listing.descending) != (before.sorted_by, before.descending):
            down = 0
            if listing.sorted_by in names:
                self.resizeColumnToContents(names.index(listing.sorted_by))
        position = listing.position(selected)
        self.setCurrentIndex(_ROOT if position is None else self._model.index(position, 0))
        self.updateGeometries()
        if position is None or listing is not before:
            bars[1].setValue(down)
        bars[0].setValue(across)
        self._quiet, self._selected = False, selected

    def sizeHintForColumn(self, column: int) -> int:
        """Qt looks only at a few rows, and would cut off the digits of others."""
        widths = map(self.fontMetrics().horizontalAdvance, self._model.extremes(column))
        return max(super().sizeHintForColumn(column), max(widths, default=0) + _PADDING)

    def mousePressEvent(self, event: Any) -> None:
        """A click on the selected row goes back to its object."""
        again = self.indexAt(event.pos()).row() == self.currentIndex().row()
        super().mousePressEvent(event)
        if again:
            self._pick(self.currentIndex())

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if not (self._quiet or selected.isEmpty()):
            self._pick(selected.indexes()[0])

    def keyPressEvent(self, event: Any) -> None:
        """Handle the keys that move the selection, and leave all others to the viewer."""
        if event.key() in _MOVES:
            super().keyPressEvent(event)
            event.accept()
        else:
            event.ignore()

    def _fit_columns(self, *, afresh: bool) -> None:
        """Fit the columns' widths. Unless `afresh`, they only grow, to keep the user's widths."""
        for column in range(len(self._model.names)):
            if afresh or self.columnWidth(column) < self.sizeHintForColumn(column):
                self.resizeColumnToContents(column)

    def _offer_classes(self, index: Any) -> None:
        if not (self._classes and self._model.names[index.column()] == "class"):
            return
        row, viewport = int(self._model.listing.rows[index.row()]), self.viewport()
        self.class_menu.clear()
        for name, class_id in self._classes.items():
            action: Any = self.class_menu.addAction(name.replace("&", "&&"))
            action.setCheckable(True)
            action.setChecked(name == index.data())
            action.triggered.connect(lambda _=False, own=class_id: self.class_chosen.emit(row, own))
        assert viewport
        self.class_menu.popup(viewport.mapToGlobal(self.visualRect(index).bottomLeft()))

    def _pick(self, index: Any) -> None:
        if index.isValid():
            self._selected = int(self._model.listing.rows[index.row()])
            self.picked.emit(self._selected)


def _decimals(column: Array) -> int:
    """The decimals that give a column's median four digits, as in 123.4 or 0.123."""
    if column.dtype.kind != "f":
        return 0
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    if not (sizes % 1).any():
        return 0
    power = int(np.floor(np.log10(np.median(sizes)))) if len(sizes) else 0
    return max(_DIGITS - 1 - power - (power < 0), 0)
