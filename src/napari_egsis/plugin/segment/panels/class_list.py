"""The list of classes, with the number of objects and the key of each."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QColorDialog,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
)

from napari_egsis.engine.seeds import OBJECT
from napari_egsis.plugin.segment.keys import CLASS_KEYS
from napari_egsis.plugin.widgets.buttons import CHOSEN, Entries, menu_button, swatch
from napari_egsis.plugin.widgets.parts import button, group
from napari_egsis.plugin.widgets.window import focus_canvas
from napari_egsis.project.classes import Class

_VISIBLE_ROWS = 5
_COUNT = Qt.ItemDataRole.UserRole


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
        self._counts: Mapping[int, int] = {}
        self.view.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the viewer.
        self.view.itemClicked.connect(lambda item: chosen(self._entry(item).id))
        self.view.setItemDelegate(delegate := _WithCountAndKey(self.view))
        delegate.closeEditor.connect(lambda *_: focus_canvas(self.view))
        self.view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setStyleSheet(f"QListWidget::item:selected {{ {CHOSEN} }}")
        self.view.itemChanged.connect(self._renamed)
        self._added, self._removed = added, removed
        self.add = button("Add class", "Add a class, and type its name.", self._add)
        self.more = menu_button("Edit class", "Change or remove the chosen class.", self._entries)
        self.append(group(self.add, self.more))
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.native.layout().insertWidget(0, self.view, 1)

    def show_classes(
        self, classes: tuple[Class, ...], current: int, counts: Mapping[int, int]
    ) -> None:
        if (classes, current, counts) == (self._classes, self._current, self._counts):
            return
        self._current, self._counts = current, counts
        self.view.blockSignals(True)
        if len(classes) != self.view.count():
            self.view.clear()
            self.view.addItems([""] * len(classes))
        for n, entry in enumerate(classes):
            item: Any = self.view.item(n)
            item.setText(entry.name)
            item.setIcon(swatch(entry.color))
            item.setData(_COUNT, f"{counts[entry.id]:,}" if counts.get(entry.id) else "")
            item.setToolTip(
                f"This class has the label {entry.id}. Its number of objects and its key are at "
                "the right.\nDouble-click to rename it. Q chooses the background, and W the next."
            )
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        self._classes = classes
        self.view.setCurrentRow(
            next((n for n, entry in enumerate(classes) if entry.id == current), -1)
        )
        self.view.blockSignals(False)
        rows = min(max(len(classes), 2.6), _VISIBLE_ROWS)
        self.view.setFixedHeight(round(rows * self.view.sizeHintForRow(0)) + 8)

    def _entries(self) -> Entries:
        chosen, removable = self.view.currentRow() >= 0, (self._current or 0) > OBJECT
        return {
            "Rename": self._rename if chosen else None,
            "Change the color…": self._recolor if chosen else None,
            "Remove, with its objects on all images": self._removed if removable else None,
        }

    def _add(self) -> None:
        count = len(self._classes)
        self._added()
        if len(self._classes) > count:
            self.view.editItem(self.view.item(count))

    def _rename(self) -> None:
        self.view.editItem(self.view.currentItem())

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


class _WithCountAndKey(QStyledItemDelegate):
    def paint(self, painter: Any, option: Any, index: Any) -> None:
        super().paint(painter, option, index)
        chosen = option.state & QStyle.StateFlag.State_Selected
        painter.save()
        painter.setPen(QColor("white") if chosen else option.palette.text().color())
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        painter.drawText(option.rect.adjusted(0, 0, -34, 0), right, index.data(_COUNT))
        if index.row() < len(CLASS_KEYS):
            key = f"({CLASS_KEYS[index.row()]})"
            painter.drawText(option.rect.adjusted(0, 0, -4, 0), right, key)
        painter.restore()
