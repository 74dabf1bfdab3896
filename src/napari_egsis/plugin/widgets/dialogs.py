"""File dialogs, and the 'Open case…' command."""

from collections.abc import Sequence
from pathlib import Path

import napari
import pandas as pd
from napari.layers import Layer
from napari.utils.history import get_open_history, update_open_history
from napari.utils.notifications import show_error
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import ENDINGS, ZARR_FILES
from napari_egsis.io.source.image import SeveralSeriesError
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


def ask_which(title: str, names: Sequence[str]) -> int | None:
    name, chosen = QInputDialog.getItem(
        QApplication.activeWindow(), title, "The file holds several images:", names, 0, False
    )
    return names.index(name) if chosen else None


def open_case(viewer: napari.Viewer | None = None) -> None:
    """Open an image with its seeds and truth from any of their files, or saved work."""
    endings = [f"*{ending} *{ending.upper()}" for ending in (*ENDINGS, SUFFIX)]
    patterns = " ".join([*endings, *ZARR_FILES])
    _open(viewer, ask_to_open("Open case", f"Images, cases and saved work ({patterns})"))


def open_zarr(viewer: napari.Viewer | None = None) -> None:
    """The same for an OME-Zarr image, plate or label image, which is a folder."""
    name = QFileDialog.getExistingDirectory(
        QApplication.activeWindow(), "Open OME-Zarr", get_open_history()[0]
    )
    _open(viewer, Path(name) if name else None)


def _open(viewer: napari.Viewer | None, path: Path | None, series: str | None = None) -> None:
    viewer = viewer or napari.current_viewer()
    if viewer is None or path is None:
        return
    try:
        viewer.layers.extend([Layer.create(*data) for data in read_case(path, series)])
    except SeveralSeriesError as error:
        if series is not None:
            show_error(str(error))
        elif (number := ask_which("Open case", error.names)) is not None:
            _open(viewer, path, str(number))
    except InputError as error:
        show_error(str(error))
