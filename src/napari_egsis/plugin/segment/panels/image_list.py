"""The list of images, with their done marks and numbers of objects."""

from html import escape
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTreeWidget, QTreeWidgetItem

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.navigation import ListedImage
from napari_egsis.plugin.widgets.buttons import CHOSEN
from napari_egsis.plugin.widgets.parts import check_box, set_quietly, set_text, show_if, text_label

_COLUMNS = ("✓", "Image", "Objects", "Note")


class ImageList(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._navigation = controller, controller.navigation
        self.images: list[ListedImage] = []
        self.view: Any = QTreeWidget()
        self.view.setHeaderLabels(_COLUMNS)
        self.view.setRootIsDecorated(False)
        self.view.setUniformRowHeights(True)
        self.view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.view.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.view.setStyleSheet(f"QTreeWidget::item:selected {{ {CHOSEN} }}")
        self.view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.view.setMinimumHeight(84)
        header: Any = self.view.header()
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(18)
        header.setResizeContentsPrecision(0)  # Only the rows in sight are measured.
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        for signal in (self.view.itemClicked, self.view.itemActivated):
            signal.connect(lambda item, _: controller.action(self._pick)(item))
        self.by_uncertainty = check_box(
            "",
            "A stroke on an uncertain image improves the classifier most.",
            controller.action(lambda on: setattr(self._navigation, "by_uncertainty", on)),
        )
        self.summary, self._timer = text_label(), QTimer(self.view)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._show)
        super().__init__(widgets=[self.summary, self.by_uncertainty], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self.native.layout().insertWidget(0, self.view, 1)

    def refresh(self) -> None:
        """One action refreshes the dock many times, and a long list is drawn once after those."""
        self._timer.start()

    def _show(self) -> None:
        before, self.images = self.images, self._navigation.images()
        while self.view.topLevelItemCount() > len(self.images):
            self.view.takeTopLevelItem(len(self.images))
        self.view.addTopLevelItems([QTreeWidgetItem() for _ in self.images[len(before) :]])
        current = self._navigation.current
        for number, image in enumerate(self.images):
            if number >= len(before) or image != before[number]:
                _fill(self.view.topLevelItem(number), image)
        chosen = next((n for n, one in enumerate(self.images) if one.entry == current), -1)
        self.view.setCurrentItem(self.view.topLevelItem(chosen))
        count, left = len(self.images), self._controller.ranking.left
        set_quietly(
            self.summary, f"{sum(one.done for one in self.images):,} of {count:,} are done."
        )
        show_if(self.summary, count > 1)
        set_text(self.by_uncertainty, "Most uncertain first" + f" ({left:,} to check)" * bool(left))
        show_if(self.by_uncertainty, count > 1 and self._controller.workspace.choices.step.shared)

    def _pick(self, item: QTreeWidgetItem) -> None:
        self._navigation.go_to(self.images[self.view.indexOfTopLevelItem(item)].entry)


def _fill(item: QTreeWidgetItem, image: ListedImage) -> None:
    count = "" if image.count is None else f"{image.count:,}"
    for column, text in enumerate(("✓" * image.done, image.name, count, image.remark)):
        item.setText(column, text)
        item.setToolTip(column, f"<p>{escape(image.name)}</p><p>{escape(image.tooltip)}</p>")
