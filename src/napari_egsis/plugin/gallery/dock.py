"""The Gallery dock, which lies wide and low under the canvas, with a row for each class."""

from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QCursor, QIcon, QImage, QPixmap
from qtpy.QtWidgets import QGridLayout, QLabel, QListWidget, QListWidgetItem, QMenu, QWidget

from napari_egsis.engine.pretrained.weights import megabytes
from napari_egsis.plugin.gallery.controller import Card, GalleryController, Shelf
from napari_egsis.plugin.gallery.crops import SIDE
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import swatch
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import check_box, group, row, set_quietly
from napari_egsis.plugin.widgets.window import follow_sight

_NAME_WIDTH, _CAPTION = 80, 20


class GalleryDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = GalleryController(napari_viewer, self.scheduler)
        self.phenotypes = check_box(
            "Classify the others",
            "All objects, on every image, get the class whose examples they look most like.",
            lambda wanted: self.guarded(partial(controller.set_options, phenotypes=wanted))(),
        )
        self.dinov2 = check_box(
            "DINOv2",
            "Also compare the objects with a pretrained network. It is slower, and needs the "
            "'deep' extra.",
            lambda wanted: self.guarded(self._use_dinov2, wanted)(),
        )
        self.menu = QMenu(self.native)
        self.menu.setStyleSheet("QMenu { border: 1px solid gray }")
        self.strips: list[QListWidget] = []
        self._names: list[QLabel] = []
        self._shelves: list[Shelf] | None = None
        body, shelves = group(), QWidget()
        self._grid = QGridLayout(shelves)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(2)
        body.native.layout().addWidget(shelves)
        foot = row(self.phenotypes, self.dinov2, self.status)
        foot.native.layout().setStretch(2, 1)
        self.build(controller, body, foot=[foot])
        self.show_progress_of(controller.session.classifying.runner)
        self.guard_work(controller.session)
        self.scheduler.post(lambda: follow_sight(self.native, controller.set_in_sight))

    def refresh(self) -> None:
        options, shelves = self.controller.options, self.controller.shelves
        set_quietly(self.phenotypes, options.phenotypes)
        set_quietly(self.dinov2, options.dinov2)
        if shelves is self._shelves:
            return
        self._shelves = shelves
        while len(self.strips) < len(shelves):
            self._add_strip()
        for number, (name, strip) in enumerate(zip(self._names, self.strips, strict=True)):
            name.setVisible(number < len(shelves))
            strip.setVisible(number < len(shelves))
            strip.clear()
        for shelf, name, strip in zip(shelves, self._names, self.strips, strict=False):
            name.setText(f"{shelf.entry.name}\n{shelf.total:,}")
            name.setStyleSheet(f"border-left: 6px solid {shelf.entry.color}; padding-left: 2px")
            for card in shelf.cards:
                strip.addItem(_item(card, shelf.entry.id))

    def _add_strip(self) -> None:
        name, strip = QLabel(), QListWidget()
        name.setTextFormat(Qt.TextFormat.PlainText)
        name.setWordWrap(True)
        name.setFixedWidth(_NAME_WIDTH)
        strip.setViewMode(QListWidget.ViewMode.IconMode)
        strip.setMovement(QListWidget.Movement.Static)
        strip.setWrapping(False)
        strip.setIconSize(QSize(SIDE, SIDE))
        strip.setGridSize(QSize(SIDE + 4, SIDE + _CAPTION))
        strip.setFixedHeight(SIDE + _CAPTION + 12)
        strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        strip.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the viewer.
        strip.itemClicked.connect(self._offer_classes)
        self._grid.addWidget(name, len(self.strips), 0)
        self._grid.addWidget(strip, len(self.strips), 1)
        self._names.append(name)
        self.strips.append(strip)

    def _offer_classes(self, item: QListWidgetItem) -> None:
        number, present = item.data(Qt.ItemDataRole.UserRole)
        self.menu.clear()
        entries = [
            (
                swatch(x.color),
                x.name.replace("&", "&&") + " (confirm)" * (x.id == present),
                self.guarded(self.controller.set_class, number, x.id),
            )
            for x in self.controller.classes
        ]
        entries.append(
            (QIcon(), "Show it in the image", self.guarded(self.controller.go_to, number))
        )
        for icon, text, call in entries:
            action: Any = self.menu.addAction(icon, text)
            action.triggered.connect(lambda _=False, call=call: call())
        self.menu.popup(QCursor.pos())

    def _use_dinov2(self, wanted: bool) -> None:
        set_quietly(self.dinov2, False)
        size = self.controller.dinov2.download_size() if wanted else 0
        question = f"DINOv2's weights are not on this computer. Download {megabytes(size)}?"
        if not size or dialogs.confirm("DINOv2", question):
            self.controller.set_options(dinov2=wanted)


def _item(card: Card, class_id: int) -> QListWidgetItem:
    image = QImage(card.picture.tobytes(), SIDE, SIDE, 3 * SIDE, QImage.Format.Format_RGB888)
    caption = "" if card.probability is None else f"{card.probability:.0%}"
    item = QListWidgetItem(QIcon(QPixmap.fromImage(image)), "✓" if card.is_example else caption)
    item.setToolTip(f"Object {card.id}" + ", whose class you have set" * card.is_example)
    item.setData(Qt.ItemDataRole.UserRole, (card.id, class_id))
    return item
