"""The classes: click one to paint with it, and double-click to rename it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QColorDialog,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
)

from napari_egsis.engine.seeds import OBJECT
from napari_egsis.plugin.widgets.buttons import CHOSEN
from napari_egsis.plugin.widgets.parts import button, group, show_if
from napari_egsis.project.classes import Class

_VISIBLE_ROWS = 4


class ClassList(Container[Any]):
    def __init__(
        self,
        chosen: Callable[[int], None],
        edited: Callable[[Class], None],
        added: Callable[[], None],
        removed: Callable[[], None],
    ) -> None:
        super().__init__(layout="horizontal", labels=False)
        self.margins = (0, 0, 0, 0)
        self._classes: tuple[Class, ...] = ()
        self._current: int | None = None
        self._edited = edited
        self.view = QListWidget()
        self.view.setToolTip(
            "Click to paint with a class; double-click to rename it.\n"
            "Keys: Q for background, W for the next object."
        )
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the viewer.
        self.view.itemClicked.connect(lambda item: chosen(self._entry(item).id))
        self.view.setItemDelegate(_WithKeys(self.view))
        self.view.setStyleSheet(f"QListWidget::item:selected {{ {CHOSEN} }}")
        self.view.itemChanged.connect(self._renamed)
        self.add = button("Add", "Add a class.", added)
        self.color = button("Color", "Change the chosen class's color.", self._recolor)
        self.delete = button(
            "Remove",
            "Remove the chosen class, with its strokes and objects on all images.",
            removed,
        )
        self.append(group(self.add, self.color, self.delete))
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.native.layout().insertWidget(0, self.view, 1)

    def show_classes(self, classes: tuple[Class, ...], current: int) -> None:
        show_if(self.delete, len(classes) > 2)
        self.delete.enabled = current > OBJECT
        if (classes, current) == (self._classes, self._current):
            return
        self._current = current
        self.view.blockSignals(True)
        if len(classes) != self.view.count():
            self.view.clear()
            self.view.addItems([""] * len(classes))
        for n, entry in enumerate(classes):
            item: Any = self.view.item(n)
            item.setText(entry.name)
            item.setIcon(_swatch(entry.color))
            item.setToolTip(f"Label {entry.id}. Double-click to rename it.")
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self._classes = classes
        self.view.setCurrentRow(
            next((n for n, entry in enumerate(classes) if entry.id == current), -1)
        )
        self.view.blockSignals(False)
        rows = min(max(len(classes), 2.4), _VISIBLE_ROWS)
        self.view.setFixedHeight(round(rows * self.view.sizeHintForRow(0)) + 8)

    def _entry(self, item: QListWidgetItem) -> Class:
        return self._classes[self.view.row(item)]

    def _renamed(self, item: QListWidgetItem) -> None:
        entry, self._current = self._entry(item), None
        self._edited(replace(entry, name=item.text().strip() or entry.name))

    def _recolor(self) -> None:
        entry = self._classes[self.view.currentRow()]
        color = QColorDialog.getColor(QColor(entry.color), self.view)
        if color.isValid():
            self._edited(replace(entry, color=color.name()))


class _WithKeys(QStyledItemDelegate):
    """Draws a class's key at the right. The first class is always the background."""

    def paint(self, painter: Any, option: Any, index: Any) -> None:
        super().paint(painter, option, index)
        chosen = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        painter.setPen(QColor("white") if chosen else option.palette.text().color())
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(option.rect.adjusted(0, 0, -6, 0), right, "W" if index.row() else "Q")
        painter.restore()


def _swatch(color: str) -> QIcon:
    square, icon = QPixmap(14, 14), QIcon()
    square.fill(QColor(color))
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        icon.addPixmap(square, mode)
    return icon
