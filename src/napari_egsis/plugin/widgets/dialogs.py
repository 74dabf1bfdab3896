"""File dialogs, and the 'Open case…' command."""

from collections.abc import Sequence
from pathlib import Path

import napari
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.history import get_open_history, update_open_history
from napari.utils.notifications import show_error
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QMessageBox

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import ENDINGS, ZARR_FILES
from napari_egsis.io.source.image import Drawn, SeveralSeriesError
from napari_egsis.io.source.orientation import DRAWN_CHOICES, OrientationError
from napari_egsis.io.tables import write_csv
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.workflows.exports.formats import FORMATS, ExportFormat

_PATTERNS = " ".join([*(f"*{e} *{e.upper()}" for e in (*ENDINGS, SUFFIX)), *ZARR_FILES])
ANY_FILE = f"Images, cases and projects ({_PATTERNS});;Any file, such as DICOM (*)"


def ask_to_open(title: str, patterns: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(
        QApplication.activeWindow(), title, get_open_history()[0], patterns
    )
    if name:
        update_open_history(name)
    return Path(name) if name else None


def ask_to_open_several(title: str, patterns: str) -> list[Path]:
    names, _ = QFileDialog.getOpenFileNames(
        QApplication.activeWindow(), title, get_open_history()[0], patterns
    )
    if names:
        update_open_history(names[0])
    return list(map(Path, names))


def ask_for_folder(title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(
        QApplication.activeWindow(), title, get_open_history()[0]
    )
    if name:
        update_open_history(name)
    return Path(name) if name else None


def confirm(title: str, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, title, question, parent=QApplication.activeWindow()
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setStandardButtons(buttons.Yes | buttons.Cancel)
    box.setDefaultButton(buttons.Cancel)
    return box.exec() == buttons.Yes


def ask_to_save(title: str, name: str, suffix: str) -> Path | None:
    """The dialog adds the suffix itself, so that it warns of overwriting the right file."""
    dialog = QFileDialog(QApplication.activeWindow(), title, get_open_history()[0], f"*{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix[1:])
    dialog.selectFile(name + suffix)
    if not dialog.exec():
        return None
    update_open_history(dialog.selectedFiles()[0])
    return Path(dialog.selectedFiles()[0])


def ask_to_export(title: str, name: str, usual: ExportFormat) -> tuple[Path, ExportFormat] | None:
    """A file to write, and the format that is chosen in the dialog's list of all formats.

    The name is offered without an ending, since not every system changes that with the format.
    The caller adds one if it is still missing.
    """
    kinds = {f"{k.title} ({' '.join(f'*{e}' for e in k.endings)})": k for k in FORMATS}
    dialog = QFileDialog(QApplication.activeWindow(), title, get_open_history()[0])
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(kinds))
    dialog.selectNameFilter(list(kinds)[FORMATS.index(usual)])
    dialog.selectFile(name)
    if not dialog.exec():
        return None
    update_open_history(dialog.selectedFiles()[0])
    return Path(dialog.selectedFiles()[0]), kinds.get(dialog.selectedNameFilter(), usual)


def export_table(table: pd.DataFrame | None, name: str) -> None:
    if table is None or table.empty:
        raise InputError("There is nothing to export yet.")
    if path := ask_to_save("Export CSV", name, ".csv"):
        write_csv(path, table)


def ask_for_text(title: str, question: str, text: str) -> str:
    """The user's answer, which is empty if they cancel."""
    answer, accepted = QInputDialog.getText(None, title, question, text=text)
    return answer.strip() if accepted else ""


def ask_which(question: str, names: Sequence[str]) -> int | None:
    name, chosen = QInputDialog.getItem(
        QApplication.activeWindow(), "Open", question, names, 0, False
    )
    return names.index(name) if chosen else None


def open_case(viewer: napari.Viewer | None = None) -> None:
    """Open an image with its seeds and truth from any of their files, or a project."""
    _open(viewer, ask_to_open("Open case", ANY_FILE))


def open_zarr(viewer: napari.Viewer | None = None) -> None:
    """Open an OME-Zarr image, plate or label image, which is a folder."""
    _open(viewer, ask_for_folder("Open OME-Zarr"))


def add_file(
    viewer: ViewerModel, path: Path, series: str | None = None, masks: Drawn | None = None
) -> None:
    """Open a file as layers. If need be, ask which of its images, and how its masks lie."""
    try:
        viewer.layers.extend([Layer.create(*data) for data in read_case(path, series, masks)])
    except SeveralSeriesError as error:
        if series is not None:
            raise
        if (number := ask_which("The file holds several images:", error.names)) is not None:
            add_file(viewer, path, str(number), masks)
    except OrientationError:
        question = "The photograph has an EXIF rotation. Its masks were drawn:"
        if (number := ask_which(question, list(DRAWN_CHOICES))) is not None:
            add_file(viewer, path, series, list(DRAWN_CHOICES.values())[number])


def _open(viewer: napari.Viewer | None, path: Path | None) -> None:
    viewer = viewer or napari.current_viewer()
    try:
        if viewer and path:
            add_file(viewer, path)
    except InputError as error:
        show_error(str(error))
