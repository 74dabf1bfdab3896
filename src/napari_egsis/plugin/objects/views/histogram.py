"""A histogram in which a range is dragged, or bars are switched off."""

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_egsis.measuring.conditions import Exclusion, Filter, Range, category_text
from napari_egsis.workflows.exports.filters import Histogram

_PASSING, _LEFT_OUT, _LIMIT = "#3668d8", "#868e93", "#e0a000"
_MARGIN, _LOWEST_BAR = 6, 2
_PLAIN = Qt.TextFlag.TextSingleLine


class HistogramView(QWidget):
    dragged = Signal(object)
    """Emitted during a drag, with the range so far."""
    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._histogram: Histogram | None = None
        self._filter: Filter | None = None
        self._anchor: float | None = None
        """The limit that stays during a drag."""
        self.setMinimumHeight(44)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_histogram(self, histogram: Histogram | None, condition: Filter | None) -> None:
        self._histogram = histogram
        if self._anchor is None:
            self._filter = condition
        self.update()

    def paintEvent(self, _event: Any) -> None:
        if not ((histogram := self._histogram) and histogram.counts.any()):
            return
        painter, floor = QPainter(self), self.height() - self.fontMetrics().height()
        width = self._length / len(histogram.counts)
        for color, counts in ((_LEFT_OUT, histogram.counts), (_PASSING, histogram.passing)):
            for bar in np.flatnonzero(counts).tolist():
                height = max(floor * counts[bar] / histogram.counts.max(), _LOWEST_BAR)
                area = QRectF(_MARGIN + bar * width, floor - height, width - 1, height)
                painter.fillRect(area, QColor(color))
        if histogram.edges is None:
            for bar, value in enumerate(histogram.categories):
                text = f"{category_text(value)}: {histogram.counts[bar]:,}"
                self._write(painter, text, _MARGIN + bar * width, width, "AlignHCenter")
        else:
            for end, side in zip(histogram.edges[[0, -1]], ("Left", "Right"), strict=True):
                text = f"{self._rounded(end, 4):.10g}"
                self._write(painter, text, 0, self.width(), f"Align{side}")
            for x in self._handles():
                painter.fillRect(QRectF(x - 1, 0, 2, floor), QColor(_LIMIT))
                painter.fillRect(QRectF(x - 4, floor / 2 - 8, 8, 16), QColor(_LIMIT))
        painter.end()

    def mousePressEvent(self, event: Any) -> None:
        if not (histogram := self._histogram) or event.button() != Qt.MouseButton.LeftButton:
            return
        x = event.pos().x()
        if histogram.edges is not None:
            low, high = self._handles()
            self._anchor = self._range.high if x < (low + high) / 2 else self._range.low
            self.mouseMoveEvent(event)
        elif 0 <= (share := (x - _MARGIN) / self._length) < 1 and histogram.categories:
            off = self._filter.values if isinstance(self._filter, Exclusion) else frozenset()
            value = histogram.categories[int(share * len(histogram.categories))]
            self.chosen.emit(Exclusion(off ^ {value}))

    def mouseMoveEvent(self, event: Any) -> None:
        """A limit that is dragged to its end is no limit, also for objects yet to come."""
        if self._anchor is None or not self._histogram or self._histogram.edges is None:
            return
        share, ends = (event.pos().x() - _MARGIN) / self._length, self._histogram.edges[[0, -1]]
        limit = self._rounded(np.interp(share, (0, 1), ends))
        if not 0 < share < 1 and (beyond := math.copysign(math.inf, share - 0.5)) != self._anchor:
            limit = beyond
        self._filter = Range(*sorted((self._anchor, limit)))
        self.dragged.emit(self._filter)
        self.update()

    def mouseReleaseEvent(self, _event: Any) -> None:
        if self._anchor is not None:
            self._anchor = None
            self.chosen.emit(self._range)

    @property
    def _length(self) -> int:
        return max(self.width() - 2 * _MARGIN, 1)

    @property
    def _range(self) -> Range:
        return self._filter if isinstance(self._filter, Range) else Range()

    def _handles(self) -> list[float]:
        assert self._histogram
        assert self._histogram.edges is not None
        limits, ends = (self._range.low, self._range.high), self._histogram.edges[[0, -1]]
        return np.interp(limits, ends, (_MARGIN, _MARGIN + self._length)).tolist()

    def _rounded(self, value: float, digits: int = 3) -> float:
        """Round a value to `digits` digits of the histogram's range; three are about a pixel."""
        assert self._histogram
        assert self._histogram.edges is not None
        power = math.floor(math.log10(np.ptp(self._histogram.edges)))
        return round(float(value), digits - 1 - power)

    def _write(self, painter: QPainter, text: str, left: float, width: float, side: str) -> None:
        metrics = self.fontMetrics()
        area = QRectF(left, self.height() - metrics.height(), width, metrics.height())
        text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(width))
        painter.drawText(area, getattr(Qt.AlignmentFlag, side) | _PLAIN, text)
