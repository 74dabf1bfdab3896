"""The manual in a window of its own. Its pages come with the package, so it needs no network."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QUrl
from qtpy.QtGui import QDesktopServices, QImage, QTextCursor, QTextDocument
from qtpy.QtWidgets import QDialog, QHBoxLayout, QLineEdit, QPushButton, QTextBrowser, QVBoxLayout

_WIDTH, _HEIGHT, _PICTURE_WIDTH = 900, 680, 820


def manual_folder() -> Path:
    return Path(str(files("napari_egsis_manifest") / "docs"))


class Manual(QDialog):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.setWindowTitle("The EGSIS manual")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(_WIDTH, _HEIGHT)
        self.pages, self.search = _Pages(), QLineEdit()
        self.search.setPlaceholderText("Find on this page")
        self.search.returnPressed.connect(self._find)
        top, layout = QHBoxLayout(), QVBoxLayout(self)
        for text, move in (("Back", self.pages.backward), ("Contents", self.pages.home)):
            button = QPushButton(text)
            button.setAutoDefault(False)
            button.clicked.connect(move)
            top.addWidget(button)
        top.addWidget(self.search, 1)
        layout.addLayout(top)
        layout.addWidget(self.pages)
        self.pages.setSource(QUrl.fromLocalFile(str(manual_folder() / "index.md")))

    def _find(self) -> None:
        if not self.pages.find(self.search.text()):
            self.pages.moveCursor(QTextCursor.MoveOperation.Start)
            self.pages.find(self.search.text())


class _Pages(QTextBrowser):
    def __init__(self) -> None:
        super().__init__()
        self.setOpenLinks(False)
        self.setStyleSheet("background: white; color: black; font-size: 11pt")
        self.anchorClicked.connect(self.follow)

    def follow(self, link: QUrl) -> None:
        """Go to a link's page and heading. Qt's Markdown gives the headings no anchors."""
        if (target := self.source().resolved(link)).scheme() != "file":
            QDesktopServices.openUrl(target)
            return
        self.setSource(QUrl.fromLocalFile(target.toLocalFile()))
        document: Any = self.document()
        for block in map(document.findBlockByNumber, range(document.blockCount())):
            anchor = re.sub(r"[^\w -]", "", block.text()).lower().replace(" ", "-")
            if block.blockFormat().headingLevel() and anchor == target.fragment():
                self.moveCursor(QTextCursor.MoveOperation.End)  # So the heading ends up on top.
                self.setTextCursor(QTextCursor(block))
                return

    def loadResource(self, kind: int, name: QUrl) -> Any:
        if kind != QTextDocument.ResourceType.ImageResource.value:
            return super().loadResource(kind, name)
        picture = QImage(self.source().resolved(name).toLocalFile())
        if picture.isNull():  # Qt also asks for the last page's pictures, at the new page's place.
            return picture
        return picture.scaledToWidth(_PICTURE_WIDTH, Qt.TransformationMode.SmoothTransformation)
