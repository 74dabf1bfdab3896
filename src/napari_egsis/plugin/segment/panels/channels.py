"""The image's channels: which are shown in color, and which are segmented on."""

from functools import partial
from typing import Any

from magicgui.widgets import Container
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from napari_egsis.plugin.layers.colormaps import hex_of
from napari_egsis.plugin.segment.composite import Composite
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.buttons import Entries, menu_button, swatch
from napari_egsis.plugin.widgets.parts import check_box, row, set_quietly, show_if
from napari_egsis.plugin.widgets.scheduler import QtScheduler
from napari_egsis.plugin.workspace.channels import channels_to_segment_on, segment_on

_ROW, _SWATCH, _LETTERS = 21, 10, 14
_HELP = (
    "Tick a channel to show it. Click on its name to change its color and contrast, in napari's "
    "layer controls. This changes only what you see."
)
_STATES = {True: Qt.CheckState.Checked, False: Qt.CheckState.Unchecked}


class SegmentOn(Container[Any]):
    """A menu of the channels to segment on. It also serves RGB images, which have no composite."""

    def __init__(self, controller: SegmentController) -> None:
        self._workspace = controller.workspace
        self._choose = controller.action(partial(segment_on, self._workspace))
        self.menu = menu_button(
            "Segment on",
            "Choose a channel to leave it out of the segmentation, or to take it in again. The "
            "table measures all channels, and classes of objects are told apart by all.",
            self.entries,
        )
        self.menu.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        super().__init__(widgets=[self.menu], labels=False)
        self.margins = (0, 0, 0, 0)

    def refresh(self) -> None:
        titles, used = self._channels()
        show_if(self, bool(titles))
        if len(used) == 1:
            chosen = _short(used[0].partition(": ")[2])
        else:
            chosen = "all" if used == titles else f"{len(used)} of {len(titles)}"
        if self.menu.text != (text := f"Segment on: {chosen}".replace("&", "&&")):
            self.menu.native.setText(text)

    def entries(self) -> Entries:
        titles, used = self._channels()
        chosen = {titles.index(title) for title in used}
        return {
            f"{'☑' if n in chosen else '☐'} {title}": partial(self._choose, sorted(chosen ^ {n}))
            for n, title in enumerate(titles)
        }

    def _channels(self) -> tuple[list[str], list[str]]:
        present = self._workspace.present
        return channels_to_segment_on(present) if present else ([], [])


class ChannelsPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace, self.segment_on = controller.workspace, SegmentOn(controller)
        self.in_color = check_box(
            "Color composite",
            "Show the channels together in color. Without the tick, the slider under the image "
            "shows one channel at a time.",
            lambda wanted: self.composite.enable(wanted),
        )
        self.in_color.native.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        super().__init__(widgets=[row(self.in_color, self.segment_on)], labels=False)
        self.margins = (0, 0, 0, 0)
        self.list = QListWidget()
        self.list.setFlow(QListWidget.Flow.LeftToRight)
        self.list.setWrapping(True)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setIconSize(QSize(_SWATCH, _SWATCH))
        self.list.setStyleSheet(f"QListWidget::item {{ height: {_ROW}px; padding-right: 4px }}")
        self.list.setToolTip(_HELP)
        self.list.itemClicked.connect(self._clicked)
        self.native.layout().addWidget(self.list)
        self.native.layout().setSpacing(2)
        self.composite = Composite(self._workspace, QtScheduler(self.native))
        self.composite.changed.connect(self.refresh)
        self._listed: list[tuple[str, str, bool]] = []
        self.refresh()

    def refresh(self) -> None:
        composite, present = self.composite, self._workspace.present
        show_if(self, bool(composite.channels or (present and present.images[1:])))
        show_if(self.in_color, bool(composite.channels))
        set_quietly(self.in_color, composite.enabled)
        self.segment_on.refresh()
        self.list.setEnabled(composite.enabled or not composite.channels)
        shown = composite.channels or self._layers().values()
        listed = [(one.name, hex_of(one.colormap.colors[-1][:3]), one.visible) for one in shown]
        if listed != self._listed:
            self._fill(listed)

    def release(self) -> None:
        self.composite.halt()

    def put_away(self) -> None:
        """Remove the panel's layers from a viewer that stays open."""
        self.composite.close()

    def _layers(self) -> dict[int, Any]:
        """The layer of each entry. Channels that are layers of their own need no composite."""
        if self.composite.channels or not (present := self._workspace.present):
            return self.composite.layers
        return dict(enumerate(filter(None, map(self._workspace.images.layer, present.images))))

    def _fill(self, listed: list[tuple[str, str, bool]]) -> None:
        self._listed = listed
        while self.list.count() > len(listed):
            self.list.takeItem(len(listed))
        for number, (name, color, visible) in enumerate(listed):
            item = self.list.item(number) or QListWidgetItem(self.list)
            item.setText(_short(name))
            item.setIcon(swatch(color))
            item.setCheckState(_STATES[visible])
        width = sum(map(self._width, range(len(listed))))
        self.list.setFixedHeight(_ROW * (1 if width < 280 else 2) + 6)

    def _width(self, number: int) -> int:
        return self.list.sizeHintForIndex(self.list.indexFromItem(self.list.item(number))).width()

    def _clicked(self, item: QListWidgetItem) -> None:
        number, visible = self.list.row(item), item.checkState() == _STATES[True]
        on_name = visible == self._listed[number][2]
        if self.composite.channels:
            self.composite.show(number, visible or on_name)
        if layer := self._layers().get(number):
            if not self.composite.channels:
                layer.visible = visible or on_name
            if on_name:
                self._workspace.viewer.layers.selection.active = layer
        self.refresh()


def _short(name: str) -> str:
    return name if len(name) <= _LETTERS else f"{name[:6]}…{name[7 - _LETTERS :]}"
