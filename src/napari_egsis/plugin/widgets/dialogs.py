"""File dialogs, and the 'Open case…' command."""

from pathlib import Path

import napari
import pandas as pd
from napari.layers import Layer
from napari.utils.history import get_open_history, update_open_history
from napari.utils.notifications import show_error
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_egsis.errors import InputError
from napari_egsis.io.pictures import SUFFIXES
from napari_egsis.io.tables import write_csv
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.contributions.reader import read_case


def ask_to_open(title: str, patterns: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(
        QApplication.activeWindow(), title, get_open_history()[0], patterns
    )
    if name:
        update_open_history(name)
    return Path(name) if name else None


def ask_to_save(title: str, name: str, suffix: str) -> Path | None:
    """The dialog adds the suffix itself, so that it warns of overwriting the right file."""
    dialog = QFileDialog(QApplication.activeWindow(), title, get_open_history()[0], f"*{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix[1:])
    dialog.selectFile(name + suffix)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def export_table(table: pd.DataFrame | None, name: str) -> None:
    if table is None or table.empty:
        raise InputError("There is nothing to export yet.")
    if path := ask_to_save("Export CSV", name, ".csv"):
        write_csv(path, table)


def open_case(viewer: napari.Viewer | None = None) -> None:
    """Open an image with its seeds and truth from any of their files, or saved work."""
    viewer = viewer or napari.current_viewer()
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in (*SUFFIXES, SUFFIX))
    if viewer and (path := ask_to_open("Open case", f"Cases and saved work ({patterns})")):
        try:
            viewer.layers.extend([Layer.create(*data) for data in read_case(path)])
        except InputError as error:
            show_error(str(error))
