"""The scheduler for a real window: a thread per job, and Qt's event queue."""

import threading
from contextlib import suppress

from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from napari_egsis.plugin.jobs.runner import Call


class QtScheduler(QObject):
    _posted = Signal(object)

    def __init__(self, parent: QObject | None) -> None:
        super().__init__(parent)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def background(self, call: Call) -> None:
        """Start a thread: napari's workers wait for a repaint, and their pool may delay a save.

        Python waits for this thread when it exits, so a save is finished even then.
        """
        threading.Thread(target=call, name="napari-egsis").start()

    def pause(self, until: threading.Event, seconds: float) -> None:
        until.wait(seconds)

    def post(self, call: Call) -> None:
        with suppress(RuntimeError):  # The dock has been deleted, and this object with it.
            self._posted.emit(call)

    def later(self, seconds: float, call: Call) -> None:
        QTimer.singleShot(round(1000 * seconds), lambda: self.post(call))

    def lasting(self) -> "QtScheduler":
        return QtScheduler(QCoreApplication.instance())

    def _call(self, call: Call) -> None:
        call()
