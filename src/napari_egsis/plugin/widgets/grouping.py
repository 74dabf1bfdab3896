"""The dialog that shows which of a folder's files make which image, and takes a pattern."""

from pathlib import Path

import pandas as pd
from qtpy.QtWidgets import QApplication, QDialog, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout

from napari_egsis.errors import InputError
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.folders.patterns import EACH_FILE
from napari_egsis.io.folders.questions import AmbiguousNamesError
from napari_egsis.io.folders.summary import files_table, grouping_lines, skipped_lines
from napari_egsis.plugin.widgets.parts import Sheet, text_label

_ROWS = 2000
_HELP = (
    "A pattern such as {well}_s{site}_w{channel} says how to read the names. It may also have "
    "{time}, {plane}, {row}, {column}, {ignore}, and * for any other text. Leave it empty for the "
    "instruments' usual names."
)


class GroupingDialog(QDialog):
    def __init__(self, folder: Path, pattern: str | None) -> None:
        super().__init__(QApplication.activeWindow())
        self.setWindowTitle("Group the files into images")
        self.resize(820, 520)
        self._folder, self._apart = folder, EACH_FILE
        self.edit, self.summary, self.sheet = QLineEdit(pattern or ""), text_label(), Sheet()
        self.edit.setPlaceholderText("The instruments' usual names")
        self.show_button, self.apart = QPushButton("Show"), QPushButton("Each file is an image")
        self.use, cancel = QPushButton("Use this grouping"), QPushButton("Cancel")
        self.show_button.setDefault(True)
        self.show_button.clicked.connect(self._show)
        self.apart.clicked.connect(self._keep_apart)
        self.edit.textEdited.connect(lambda: self.use.setEnabled(False))
        self.use.clicked.connect(self.accept)
        cancel.clicked.connect(self.reject)
        top, bottom, layout, hint = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self), text_label()
        hint.value = _HELP
        for widget in (self.edit, self.show_button, self.apart):
            top.addWidget(widget)
        bottom.addStretch()
        bottom.addWidget(cancel)
        bottom.addWidget(self.use)
        layout.addWidget(hint.native)
        layout.addLayout(top)
        layout.addWidget(self.summary.native)
        layout.addWidget(self.sheet.native, 1)
        layout.addLayout(bottom)
        self._show()

    @property
    def pattern(self) -> str | None:
        return self.edit.text().strip() or None

    def _keep_apart(self) -> None:
        self.edit.setText(self._apart)
        self._show()

    def _show(self, _: bool = False, question: str = "") -> None:
        """Where the names are ambiguous, the pattern that joins the files is offered."""
        try:
            listing = list_images(self._folder, self.pattern)
        except AmbiguousNamesError as error:
            self.edit.setText(error.joined)
            self._apart = error.apart
            self.apart.setText("Keep them apart")
            self._show(question=f"{error.question} Which are they? Here they are joined.")
            return
        except InputError as error:
            lines, table = [str(error)], pd.DataFrame()
        else:
            table = files_table(listing.path, listing.inputs, listing.skipped)
            lines = grouping_lines(listing.inputs) or ["Each file is an image of its own."]
            lines += skipped_lines(listing.skipped)
            lines += [f"The table has the first {_ROWS:,} files."] * (len(table) > _ROWS)
        self.summary.value = "\n".join(filter(None, (question, *lines)))
        self.sheet.show_table(table.head(_ROWS))
        self.use.setEnabled(not table.empty)
