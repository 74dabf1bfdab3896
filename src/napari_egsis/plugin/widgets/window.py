"""A dock's place in napari's window, and what happens when either goes."""

import atexit
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import napari
from napari.utils.notifications import show_error, show_info
from npe2 import PluginManager
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QLineEdit,
    QMainWindow,
    QOpenGLWidget,
    QSlider,
    QWidget,
)

from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.internals import without_proxy
from napari_egsis.plugin.layers.views.viewpoint import camera_of
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.canvas_guard import disable_vertex_attributes
from napari_egsis.plugin.workspace.session import Session

SEGMENT = "egsis_segment"
"""The name of the widget that shows the project's errors."""
_STILL_APPLYING = (
    "Files are still being written. Do you want to stop that, and close? 'Apply to all' can go on "
    "later, in the same folder."
)
OBJECTS, SUMMARY, METRICS, DATA_SET = "Objects", "Summary", "Metrics", "Data set"
"""The names of other docks, for `open_dock`."""
PLUGIN = "napari-egsis"
GALLERY, LINEAGE = "Gallery", "Lineage"
_HEIGHT_BELOW, _TAB = 240, 30
_LEAVING = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape)


class Lifetime(QObject):
    """napari closes a dock by taking its widget's parent away, and a window by deleting it."""

    def __init__(self, widget: Any, closed: Callable[[], None], gone: Callable[[], None]) -> None:
        super().__init__(widget)
        self._closed, self._gone = closed, gone
        self._destroyed = widget.destroyed.connect(lambda: gone())
        if application := QApplication.instance():
            application.aboutToQuit.connect(self._quit)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentChange and watched.parent() is None:
            QObject.disconnect(self._destroyed)
            self._gone = lambda: None
            self._closed()
        return False

    def _quit(self) -> None:
        self._gone()


def open_dock(viewer: napari.Viewer, name: str) -> Any:
    """Open or raise a dock, titled as by the Plugins menu and not by `add_plugin_dock_widget`."""
    viewer = without_proxy(viewer)
    docks, manifest = viewer.window.dock_widgets, PluginManager.instance()[PLUGIN]
    titles = [f"{name} ({plugin})" for plugin in (manifest.display_name, PLUGIN)]
    dock: Any = next((docks[title] for title in titles if title in docks), None)
    if dock is None:
        (widget,) = (
            one for one in manifest.contributions.widgets or () if one.display_name == name
        )
        dock = widget.get_callable()(viewer)
        viewer.window.add_dock_widget(dock, name=titles[0])
    frame = _enclosing(dock.native, QDockWidget)
    frame.show()
    frame.raise_()
    return dock


def focus_canvas(widget: QWidget) -> None:
    """Give the canvas the focus, so that keys go to the viewer."""
    window = _enclosing(widget, QMainWindow)
    if canvas := window and window.findChild(QOpenGLWidget):
        canvas.setFocus()


class Fields(QObject):
    """Keeps a dock's fields from taking the wheel as it scrolls, and the keys after Enter."""

    def __init__(self, dock: QWidget) -> None:
        super().__init__(dock)
        for kind in (QAbstractSpinBox, QComboBox, QSlider, QLineEdit):
            for field in dock.findChildren(kind):
                if field.focusPolicy() == Qt.FocusPolicy.WheelFocus:
                    field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                field.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.KeyRelease and event.key() in _LEAVING:
            focus_canvas(watched)
        elif event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False


def place_dock(widget: QWidget, viewer: Any, *, below: bool) -> None:
    """Put a new dock beside or `below` the canvas, in a tab before our other docks there."""
    frame, window = _enclosing(widget, QDockWidget), _enclosing(widget, QMainWindow)
    if not (frame and window) or frame.isFloating():
        return
    area = Qt.DockWidgetArea.BottomDockWidgetArea if below else window.dockWidgetArea(frame)
    ours = (one for one in window.findChildren(QDockWidget) if one.property(PLUGIN))
    shown = (one for one in ours if not (one.isFloating() or one.isHidden()))
    if other := next((one for one in shown if window.dockWidgetArea(one) == area), None):
        window.tabifyDockWidget(other, frame)
        frame.show()
        frame.raise_()
        if below:
            window.resizeDocks([frame], [_HEIGHT_BELOW + _TAB], Qt.Orientation.Vertical)
    elif below:
        height = window.centralWidget().height()
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.addDockWidget(area, frame)
        window.resizeDocks([frame], [_HEIGHT_BELOW], Qt.Orientation.Vertical)
        camera_of(viewer).zoom *= max(1 - _HEIGHT_BELOW / height, 0.5)  # The same stays in view.
    frame.setProperty(PLUGIN, True)


def follow_sight(widget: QWidget, call: Callable[[bool], None]) -> None:
    """Tell whether a dock can be seen: now, and whenever it is hidden or its tab changes."""
    if frame := _enclosing(widget, QDockWidget):
        frame.visibilityChanged.connect(call)
        call(True)


def guard_work(widget: QWidget, session: Session) -> None:
    window = _enclosing(widget, QMainWindow)
    if window and not window.findChild(_Guard):
        window.installEventFilter(_Guard(window, session))


class _Guard(QObject):
    """Protects unsaved work. It belongs to the window, since the project outlasts its docks."""

    def __init__(self, window: QMainWindow, session: Session) -> None:
        super().__init__(window)
        self._window, self._session, self._told = window, session, ""
        storage = weakref.ref(session.storage)

        def close() -> None:
            with suppress(InputError):  # The user has been asked already.
                if alive := storage():
                    alive.close()

        window.destroyed.connect(lambda: close())
        atexit.register(close)
        session.workspace.problems.changed.connect(self._tell_unseen)
        session.applying.changed.connect(self._tell_news)
        session.workspace.viewer.layers.events.removed.connect(self._guard_canvas)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        """On closing, store unsaved work for recovery. Ask first if that fails or a run is on."""
        if event.type() != QEvent.Type.Close:
            return False
        applying = self._session.applying
        if applying.writer.busy:
            if not dialogs.confirm("Files are being written", _STILL_APPLYING):
                event.ignore()
                return True
            applying.cancel()
        try:
            self._session.storage.secure()
        except InputError as error:
            if not dialogs.confirm("Unsaved work", f"{error}\n\nClose all the same, and lose it?"):
                event.ignore()
                return True
        return False

    def _tell_unseen(self) -> None:
        """Show an error as a notification if the dock is closed or behind another."""
        text, told = self._session.workspace.problems.text, self._told
        self._told = text
        if text and text != told and self._is_dock_hidden():
            show_error(text)

    def _tell_news(self) -> None:
        applying = self._session.applying
        if applying.news and not applying.writer.busy and self._is_dock_hidden():
            show_info(applying.news)

    def _is_dock_hidden(self) -> bool:
        with suppress(RuntimeError):  # The window has been deleted.
            shown = self._window.findChildren(QWidget, SEGMENT)
            return all(dock.visibleRegion().isEmpty() for dock in shown)
        return False

    def _guard_canvas(self, _event: Any) -> None:
        with suppress(RuntimeError):
            disable_vertex_attributes(self._window)


def _enclosing(widget: Any, kind: type) -> Any:
    while widget and not isinstance(widget, kind):
        widget = widget.parentWidget()
    return widget
