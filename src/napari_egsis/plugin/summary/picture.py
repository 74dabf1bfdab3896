"""A picture that fills its widget, and reports its size and clicks."""

from typing import Any

from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QPainter, QPixmap
from qtpy.QtWidgets import QWidget

_RESIZING_MS = 80


class Picture(QWidget):
    clicked = Signal(float, float)
    """Emitted with the place, in shares of the width and the height."""
    resized = Signal()
    """Emitted once the size has stopped changing."""

    def __init__(self) -> None:
        super().__init__()
        self._png, self._pixmap = b"", QPixmap()
        self.timer = QTimer(self)
        self.timer.setSingleShot(True)
        self.timer.timeout.connect(self.resized)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_png(self, png: bytes) -> None:
        if png is not self._png:
            self._png, self._pixmap = png, QPixmap()
            self._pixmap.loadFromData(png)
            self.update()

    def paintEvent(self, event: Any) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawPixmap(self.rect(), self._pixmap)
        painter.end()

    def resizeEvent(self, event: Any) -> None:
        self.timer.start(_RESIZING_MS)

    def mousePressEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(event.pos().x() / self.width(), event.pos().y() / self.height())
