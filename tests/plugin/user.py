"""Drives a real napari window with mouse and key events."""

import time
from itertools import pairwise

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from napari_egsis.plugin.widgets.window import open_dock

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PLAIN, CONTROL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier


def column(sheet, number):
    return [sheet.view.item(row, number).text() for row in range(sheet.view.rowCount())]


class User:
    def __init__(self, viewer):
        self.viewer, self.docks = viewer, []
        viewer.window.resize(1280, 720)
        self.window = viewer.window._qt_window
        self.canvas = self.window.findChild(QOpenGLWidget)

    def open_dock(self, name):
        if f"{name} (EGSIS)" not in self.viewer.window.dock_widgets:
            self.viewer.window.add_plugin_dock_widget("napari-egsis", name)
        self.docks.append(dock := open_dock(self.viewer, name))
        self.wait()
        return dock

    def wait(self):
        """Until no dock has work left."""
        deadline, calm = time.monotonic() + 120, 0
        while calm < 3:
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            calm = 0 if any(dock._controller.busy for dock in self.docks) else calm + 1
            time.sleep(0.001)
            assert time.monotonic() < deadline

    def show_step_of(self, widget):
        """Click on the Segment dock's step that holds a widget, if another is shown."""
        for dock in self.docks:
            for name, step in getattr(dock, "steps", {}).items():
                if step.native.isHidden() and step.native.isAncestorOf(widget.native):
                    self.press(dock.head.steps[name])

    def press(self, button):
        self.show_step_of(button)
        QTest.mouseClick(button.native, LEFT, pos=button.native.rect().center())
        self.wait()

    def tick(self, box):
        self.show_step_of(box)
        box.native.click()
        self.wait()

    def click_item(self, view, item):
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualItemRect(item).center())
        self.wait()

    def key(self, text, modifier=PLAIN):
        QTest.keyClick(self.canvas, text, modifier)
        self.wait()

    def scroll(self, widget):
        at, turn = QPointF(widget.native.rect().center()), QPoint(0, -120)
        phase = Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, NONE, PLAIN, phase, False)
        QApplication.sendEvent(widget.native, event)
        self.wait()

    def drag(self, *places):
        """Through (y, x) places in the world; one place is a click."""
        self.hold(*places)
        self.release(places[-1])
        self.wait()

    def right_click(self, place):
        right = Qt.MouseButton.RightButton
        self._mouse(QEvent.Type.MouseButtonPress, place, right, right)
        self._mouse(QEvent.Type.MouseButtonRelease, place, right, NONE)
        self.wait()

    def hold(self, *places):
        self._mouse(QEvent.Type.MouseButtonPress, places[0], LEFT, LEFT)
        for start, end in pairwise(places):
            for place in np.linspace(start, end, 4)[1:]:
                self.move(place)

    def move(self, place):
        self._mouse(QEvent.Type.MouseMove, place, NONE, LEFT)
        QTest.qWait(25)  # napari drops moves that come faster.

    def release(self, place):
        self._mouse(QEvent.Type.MouseButtonRelease, place, LEFT, NONE)

    def _mouse(self, kind, place, button, held):
        camera = getattr(self.viewer, "scene", self.viewer).camera
        y, x = np.subtract(place, camera.center[-2:]) * camera.zoom
        at = QPointF(x + self.canvas.width() / 2, y + self.canvas.height() / 2)
        event = QMouseEvent(kind, at, self.canvas.mapToGlobal(at), button, held, PLAIN)
        QApplication.sendEvent(self.canvas, event)
