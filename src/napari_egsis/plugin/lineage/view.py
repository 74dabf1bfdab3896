"""Draw a lineage tree. Only the rows in sight are drawn, so it may have thousands."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from napari_egsis.core.arrays import Array
from napari_egsis.plugin.lineage.tree import Tree

_LOWEST_ROW, _HIGHEST_ROW, _NARROWEST_FRAME = 11, 26, 3
_LEFT, _RIGHT, _RULER, _PER_TICK, _REACH, _FONT = 40, 36, 18, 70, 12, 10
"""Lengths in the screen's pixels."""
_GREY = QColor(140, 140, 140)


class TreeView(QAbstractScrollArea):
    picked = Signal(int)
    """Emitted with the index of a detection among the tree's paths."""

    def __init__(self, describe: Callable[[int], str]) -> None:
        super().__init__()
        self._describe = describe
        self._port: Any = self.viewport()
        self._bars: Any = self.horizontalScrollBar(), self.verticalScrollBar()
        self._tree: Tree | None = None
        self._colors: Array = np.zeros((0, 4))
        self._selected: int | None = None
        self._frame = 0
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Keys stay with the viewer.
        self.setMinimumHeight(_RULER + 4 * _LOWEST_ROW)

    def show_tree(self, tree: Tree | None, colors: Array, selected: int | None, frame: int) -> None:
        """Show a tree, and scroll to the `selected` detection if that or the tree is new."""
        new = (tree, selected) != (self._tree, self._selected)
        self._tree, self._colors, self._selected, self._frame = tree, colors, selected, frame
        if new:
            self._fit()
        self._port.update()

    def place_of(self, detection: int) -> QPointF:
        """Where a detection lies in the viewport."""
        tree = self._tree
        assert tree
        row = tree.rows[tree.index(tree.paths.ids[detection])]
        return QPointF(self._x(tree.times[tree.paths.frames[detection]]), self._y(row))

    def resizeEvent(self, event: Any) -> None:
        self._fit()

    def mousePressEvent(self, event: Any) -> None:
        if (detection := self._at(event.pos())) is not None:
            self.picked.emit(detection)

    def viewportEvent(self, event: Any) -> bool:
        if event.type() != QEvent.Type.ToolTip:
            return super().viewportEvent(event)
        detection = self._at(event.pos())
        QToolTip.showText(event.globalPos(), "" if detection is None else self._describe(detection))
        return True

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self._port)
        painter.fillRect(self._port.rect(), QColor("black"))  # The colors are the canvas's.
        if tree := self._tree:
            (font := painter.font()).setPixelSize(_FONT)
            painter.setFont(font)
            self._draw_ruler(painter, tree)
            painter.setClipRect(0, _RULER, self._port.width(), self._port.height())
            self._draw_tracks(painter, tree)
        painter.end()

    def _draw_ruler(self, painter: QPainter, tree: Tree) -> None:
        """Draw the times, and a line at the frame on screen."""
        bottom, centred = self._port.height(), Qt.AlignmentFlag.AlignCenter
        for time in tree.ticks(self._width // _PER_TICK):
            painter.setPen(QColor(45, 45, 45))
            painter.drawLine(QLineF(x := self._x(time), _RULER, x, bottom))
            painter.setPen(QColor("silver"))
            text = f"frame {time:.0f}" if tree.unit == "frame" else f"{time:.10g} {tree.unit}"
            painter.drawText(QRectF(x - _PER_TICK / 2, 0, _PER_TICK, _RULER), centred, text)
        painter.setPen(QPen(QColor("white"), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QLineF(x := self._x(tree.times[self._frame]), _RULER, x, bottom))

    def _draw_tracks(self, painter: QPainter, tree: Tree) -> None:
        y, starts, stops = self._y(tree.rows), *map(self._x, tree.times[[tree.firsts, tree.lasts]])
        from_y = np.where(tree.mothers < 0, y, y[tree.mothers])
        shown = (np.maximum(y, from_y) > 0) & (np.minimum(y, from_y) < self._port.height() + _FONT)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(_GREY)
        for n in np.flatnonzero(shown & (tree.mothers >= 0)):
            fork = stops[tree.mothers[n]]
            painter.drawLine(QLineF(fork, from_y[n], fork, y[n]))
            painter.drawLine(QLineF(fork, y[n], starts[n], y[n]))
        divides = np.isin(np.arange(len(y)), tree.mothers)
        for n in np.flatnonzero(shown):
            color = QColor.fromRgbF(*self._colors[n, :3].tolist())
            painter.fillRect(QRectF(starts[n] - 2, y[n] - 2, stops[n] - starts[n] + 4, 4), color)
            painter.setPen(color)
            name = str(tree.ids[n])  # A mother's stands above her end, since her daughters follow.
            x = stops[n] + (-2 - painter.fontMetrics().horizontalAdvance(name) if divides[n] else 6)
            painter.drawText(QPointF(x, y[n] + (-3 if divides[n] else 3.5)), name)
        for n, before, after in tree.gaps[shown[tree.gaps[:, 0]]]:
            left, right = self._x(tree.times[[before, after]]) + np.array([1, -1])
            painter.fillRect(QRectF(left, y[n] - 3, right - left, 6), QColor("black"))
            painter.setPen(QPen(_GREY, 1, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(left, y[n], right, y[n]))
        if self._selected is not None:
            painter.setPen(QPen(QColor("yellow"), 2))
            painter.drawEllipse(self.place_of(self._selected), 6, 6)

    @property
    def _row(self) -> float:
        fitting = (self._port.height() - _RULER) / (self._tree.height if self._tree else 1)
        return float(np.clip(fitting, _LOWEST_ROW, _HIGHEST_ROW))

    @property
    def _width(self) -> int:
        """The length of the axis of time."""
        frames = len(self._tree.times) if self._tree else 1
        return int(max(self._port.width() - _LEFT - _RIGHT, _NARROWEST_FRAME * frames))

    def _x(self, time: Any) -> Any:
        assert self._tree
        first, last = self._tree.times[[0, -1]]
        return _LEFT + (time - first) / (last - first) * self._width - self._bars[0].value()

    def _y(self, row: Any) -> Any:
        return _RULER + (row + 0.5) * self._row - self._bars[1].value()

    def _at(self, point: Any) -> int | None:
        if not self._tree or point.y() < _RULER:
            return None
        per_time = self._x(1.0) - self._x(0.0)
        row, time = (point.y() - self._y(0)) / self._row, (point.x() - self._x(0.0)) / per_time
        return self._tree.at(row, time, (_REACH / self._row, _REACH / per_time))

    def _fit(self) -> None:
        """Set the scroll bars' ranges, and bring the selected detection into sight."""
        tree, room = self._tree, (self._port.width(), self._port.height())
        whole = self._width + _LEFT + _RIGHT, _RULER + self._row * (tree.height if tree else 0)
        for bar, length, shown in zip(self._bars, whole, room, strict=True):
            bar.setRange(0, max(int(length) - shown, 0))
            bar.setPageStep(shown)
            bar.setSingleStep(_LOWEST_ROW)
        if tree and self._selected is not None:
            place = self.place_of(self._selected)
            for bar, at, shown in zip(self._bars, (place.x(), place.y()), room, strict=True):
                if not _RULER < at < shown:
                    bar.setValue(round(bar.value() + at - shown / 2))
