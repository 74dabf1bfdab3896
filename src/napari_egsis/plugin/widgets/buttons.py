"""Buttons that show a state or a menu, and a notice with its answers."""

from collections.abc import Callable, Mapping
from typing import Any

from magicgui.widgets import Container, PushButton, Widget
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QMenu, QSizePolicy

from napari_egsis.plugin.widgets.parts import button, row, set_quietly, show_if, text_label

BLUE = "#3668d8"
CHOSEN = f"background: {BLUE}; color: white;"
"""The style of a chosen item, which stands out in both the light and the dark theme."""
AMBER = "#e0a030"
Entries = Mapping[str, Callable[[], Any] | None]


def toggle(text: str, tooltip: str, pressed: Callable[[], Any]) -> PushButton:
    """A button whose dock sets it on or off, with `native.setChecked`."""
    widget = button(text, tooltip, pressed)
    widget.native.setCheckable(True)
    widget.native.setStyleSheet(f"QPushButton:checked {{ {CHOSEN} }}")
    return widget


def menu_button(text: str, tooltip: str, entries: Callable[[], Entries]) -> PushButton:
    """A button whose menu is filled as it opens. An entry without a callback is greyed out."""
    widget = PushButton(text=text, tooltip=tooltip, name=text)
    menu = QMenu(widget.native)
    menu.setStyleSheet("QMenu { border: 1px solid gray }")

    def fill() -> None:
        menu.clear()
        for name, chosen in entries().items():
            action: Any = menu.addAction(name.replace("&", "&&"))
            action.setEnabled(chosen is not None)
            action.triggered.connect(lambda _=False, chosen=chosen: chosen())

    menu.aboutToShow.connect(fill)
    widget.native.setMenu(menu)
    return widget


class Notice(Container[Any]):
    """A framed message with buttons, which is hidden while it has no text."""

    def __init__(self, color: str, *buttons: Widget) -> None:
        self.text = text_label()
        super().__init__(widgets=[self.text, row(*buttons)], labels=False)
        self.margins = (8, 4, 4, 4)
        self.native.layout().setSpacing(4)
        self.native.setObjectName("notice")
        self.native.setStyleSheet(
            f"#notice {{ border: 2px solid {color}; border-radius: 3px }} "
            "QLabel { background: transparent }"
        )
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.visible = False

    def tell(self, text: str) -> None:
        set_quietly(self.text, text if len(text) < 600 else f"{text[:600]}…")
        show_if(self, bool(text))


def swatch(color: str) -> QIcon:
    square, icon = QPixmap(14, 14), QIcon()
    square.fill(QColor(color))
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):
        icon.addPixmap(square, mode)
    return icon
