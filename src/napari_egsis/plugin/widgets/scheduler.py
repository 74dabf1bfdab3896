"""The scheduler for a real window: napari's worker threads, and Qt's event queue."""

import threading
from contextlib import suppress

from napari.qt.threading import FunctionWorker
from qtpy.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from napari_egsis.plugin.jobs.runner import Call


class QtScheduler(QObject):
    _posted = Signal(object)

    def __init__(self, parent: QObject | None) -> None:
        super().__init__(parent)
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def background(self, call: Call) -> None:
        # Not `create_worker`: its window keeps every worker for good, and with it the job's arrays.
        FunctionWorker(call).start()

    def post(self, call: Call) -> None:
        with suppress(RuntimeError):  # The dock has been deleted, and this object with it.
            self._posted.emit(call)

    def later(self, seconds: float, call: Call) -> None:
        QTimer.singleShot(round(1000 * seconds), lambda: self.post(call))

    def lasting(self) -> "QtScheduler":
        return _Lasting(QCoreApplication.instance())

    def _call(self, call: Call) -> None:
        call()


class _Lasting(QtScheduler):
    def background(self, call: Call) -> None:
        threading.Thread(target=call, name="napari-egsis saving").start()
