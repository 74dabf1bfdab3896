"""Small widgets that several docks use. All show users' names as plain text."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import pandas as pd
from magicgui.widgets import (
    CheckBox,
    ComboBox,
    Container,
    FileEdit,
    Label,
    PushButton,
    Select,
    Widget,
)
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QLabel,
    QScrollArea,
    QSizePolicy,
    QTableWidget,
    QTableWidgetItem,
)

NONE = "(none)"
TRUTH_BACKGROUNDS = {"as it appears": None, "is background": 0, "is left out; 1 is background": 1}
_LABEL_WIDTH = 96


class _Manual:
    """napari resets every combo box when layers change; these are filled by their dock."""

    def reset_choices(self, *_: Any) -> None:
        pass


class Choice(_Manual, ComboBox):
    """A combo box of any objects, which calls back only when the user picks one."""

    def __init__(self, label: str, tooltip: str, picked: Callable[[Any], None]) -> None:
        super().__init__(label=label, tooltip=tooltip)
        self._options: dict[str, Any] = {}
        self.native.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # Or a tool's key would pick from it.
        self.changed.connect(lambda name: picked(self._options[name]))

    def offer(self, options: dict[str, Any], current: Any) -> None:
        self._options = options
        with self.changed.blocked():
            if list(self.choices) != list(options):
                self.choices = []  # Or those that stay would keep their old places.
                self.choices = list(options)
                self.native.view().setMinimumWidth(self.native.view().sizeHintForColumn(0) + 24)
            name = next((name for name, o in options.items() if o == current), None)
            if options and self.value != (name := name or next(iter(options))):
                self.value = name

    def offer_layers(self, layers: Sequence[Any], current: Any) -> None:
        self.offer({NONE: None} | {layer.name: layer for layer in layers}, current)


class Several(_Manual, Select):
    """A list of objects, each toggled by a click. It hides when there are none to offer."""

    def __init__(self, label: str, tooltip: str, picked: Callable[[list[Any]], None]) -> None:
        super().__init__(label=label, tooltip=tooltip)
        self._options: dict[str, Any] = {}
        self.native.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.max_height = 64
        self.changed.connect(lambda names: picked([self._options[name] for name in names]))

    def offer(self, options: dict[str, Any], current: Sequence[str]) -> None:
        """`current` are the names of the chosen options."""
        self._options = options
        with self.changed.blocked():
            if list(self.choices) != list(options):
                self.choices = list(options)
            self.value = list(current)
        show_if(self, bool(options))

    def offer_layers(self, layers: Sequence[Any], current: Sequence[Any]) -> None:
        self.offer({layer.name: layer for layer in layers}, [layer.name for layer in current])


def text_label() -> Label:
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label


def button(text: str, tooltip: str, pressed: Callable[[], Any]) -> PushButton:
    widget = PushButton(text=text, tooltip=tooltip, name=text)
    widget.changed.connect(lambda: pressed())
    widget.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys to the viewer.
    return widget


def check_box(text: str, tooltip: str, changed: Callable[[bool], Any]) -> CheckBox:
    box = CheckBox(text=text, tooltip=tooltip)
    box.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.changed.connect(changed)
    return box


def path_edit(label: str, tooltip: str, mode: Any) -> FileEdit:
    edit = FileEdit(label=label, tooltip=tooltip, mode=mode)
    edit.choose_btn.text = "…"
    edit.choose_btn.max_width = 30
    return edit


def group(*widgets: Widget, layout: str = "vertical", labels: bool = False) -> Container[Any]:
    container: Container[Any] = Container(widgets=widgets, layout=layout, labels=labels)
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(4)
    for widget in widgets if labels else ():
        widget.native.parent().findChild(QLabel).setFixedWidth(_LABEL_WIDTH)
    return container


def row(*widgets: Widget) -> Container[Any]:
    return group(*widgets, layout="horizontal")


def even_row(*widgets: Widget) -> Container[Any]:
    """A row of widgets of equal width, which never widens its dock."""
    for widget in widgets:
        widget.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    widgets_row = row(*widgets)
    widgets_row.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return widgets_row


def set_text(widget: Any, text: str) -> None:
    """Set a button's text only if it differs, since that lays the whole dock out anew."""
    if widget.text != text:
        widget.text = text


def show_if(widget: Widget, shown: bool) -> None:
    """Set a widget's visibility only if it differs, since that lays the whole dock out anew."""
    if widget.native.isHidden() == shown:
        widget.visible = shown


def set_quietly(widget: Any, value: Any) -> None:
    """Set a widget's value without calling back, and without repainting if it is the same."""
    if widget.value != value:
        with widget.changed.blocked():
            widget.value = value


class Fold(Container[Any]):
    """A section that is folded away at first."""

    def __init__(self, title: str, *widgets: Widget) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.title, self.content = title, group(*widgets)
        self.toggle = button(title, "", self._toggle)
        self.toggle.native.setStyleSheet("text-align: left; background: transparent; padding: 2px")
        self.extend([self.toggle, self.content])
        self.native.layout().setSpacing(2)
        self.set_open(False)

    @property
    def is_open(self) -> bool:
        return not self.content.native.isHidden()

    def set_open(self, opened: bool) -> None:
        self.toggle.text = f"{'▾' if opened else '▸'}  {self.title}"
        self.content.visible = opened

    def refresh(self) -> None:
        """Show the present state. This is called only while the section is open."""

    def _toggle(self) -> None:
        self.set_open(not self.is_open)
        self.refresh()
        area = self.native
        while area and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area and self.is_open:
            area.widget().adjustSize()
            area.ensureWidgetVisible(self.native, 0, 0)


class Sheet(Container[Any]):
    """A read-only table. magicgui's own table would evaluate its cells' text."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.view = QTableWidget()
        self.view.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.native.layout().addWidget(self.view)

    def show_table(
        self, table: pd.DataFrame, *, row_names: bool = False, tips: Sequence[str] = ()
    ) -> None:
        view: Any = self.view
        view.setRowCount(len(table))
        view.setColumnCount(len(table.columns))
        view.setHorizontalHeaderLabels(list(table.columns))
        view.setVerticalHeaderLabels(list(map(str, table.index)))
        view.verticalHeader().setVisible(row_names)
        for r, values in enumerate(table.itertuples(index=False)):
            for c, value in enumerate(values):
                item = QTableWidgetItem(_cell(value))
                item.setToolTip(f"<p>{escape(tips[r])}</p>" if tips and tips[r] else "")
                view.setItem(r, c, item)
        view.resizeColumnsToContents()

    def fit_rows(self) -> None:
        """Be just tall enough for every row and a scroll bar."""
        view: Any = self.view
        view.setFixedHeight(
            view.verticalHeader().length() + view.horizontalHeader().sizeHint().height() + 18
        )


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if pd.isna(value) else f"{value:.{4 if abs(value) <= 1 else 2}f}"
