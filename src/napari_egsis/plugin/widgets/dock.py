"""What the docks share: a status line, progress with Cancel, and a clean end."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from magicgui.widgets import Container, ProgressBar, Widget
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QApplication, QFrame, QScrollArea

from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.widgets.canvas_guard import disable_vertex_attributes
from napari_egsis.plugin.widgets.parts import button, group, row, text_label
from napari_egsis.plugin.widgets.scheduler import QtScheduler

_WIDTH = 300
_PROGRESS_MS = 200
"""Quicker jobs show no progress: it would flicker, and repainting the window would slow them."""


class Dock(Container[Any]):
    def __init__(self) -> None:
        super().__init__(labels=False)
        self.margins = (0, 0, 0, 0)
        self.scheduler = QtScheduler(self.native)
        self.status, self.progress = text_label(), ProgressBar(max=100)
        self.cancel = button(
            "Cancel", "Stop the work under way.", lambda: self._controller.cancel()
        )
        self.activity = row(self.progress, self.cancel)
        self._stage, self._timer = ("", 0.0), QTimer(self.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._show_progress)

    def build(self, controller: Controller, *widgets: Widget, stretch: bool = True) -> None:
        """The widgets scroll, so that the dock never forces the window to grow."""
        self._controller, self._body = controller, group(*widgets)
        self._body.margins = (6, 4, 6, 4)
        if stretch:
            self._body.native.layout().addStretch(1)
        scroll = QScrollArea()
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        scroll.setWidget(self._body.native)
        scroll.setMinimumWidth(_WIDTH)
        self.native.layout().addWidget(scroll)
        controller.changed.connect(self.refresh)
        controller.said.connect(self._say)
        controller.runner.progressed.connect(self._progressed)
        controller.runner.idled.connect(self._idled)
        self.native.installEventFilter(_Lifetime(self.native, self.shut, controller.halt))
        controller.viewer.layers.events.removed.connect(self._guard_canvas)
        self._say(controller.status)
        self._idled()
        self.refresh()

    def refresh(self) -> None:
        """Show the controller's state."""

    def shut(self) -> None:
        """The dock has been closed."""
        self._controller.close()

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Callable[[], None]:
        """The action as a callback that turns bad input into the status line."""

        def callback() -> None:
            with self._controller.explaining():
                action(*arguments)

        return callback

    def _guard_canvas(self, _event: Any) -> None:
        with suppress(RuntimeError):  # The dock has been deleted.
            disable_vertex_attributes(self.native)

    def _say(self, text: str) -> None:
        self.status.value = text

    def _progressed(self, stage: str, share: float) -> None:
        self._stage = stage, share
        if not self._timer.isActive():
            self._timer.start(_PROGRESS_MS)

    def _idled(self) -> None:
        self._stage = "", 0.0
        self._timer.stop()
        self._show_progress()

    def _show_progress(self) -> None:
        stage, share = self._stage
        self.progress.value = round(100 * share)
        self.progress.native.setFormat(stage)
        self.cancel.enabled = bool(stage)


class _Lifetime(QObject):
    """napari closes a dock by taking its widget's parent away, and a window by deleting it."""

    def __init__(self, widget: Any, closed: Callable[[], None], gone: Callable[[], None]) -> None:
        super().__init__(widget)
        self._closed = closed
        widget.destroyed.connect(lambda: gone())
        if application := QApplication.instance():
            application.aboutToQuit.connect(self._quit)
        self._gone = gone

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentChange and watched.parent() is None:
            self._closed()
        return False

    def _quit(self) -> None:
        self._gone()
