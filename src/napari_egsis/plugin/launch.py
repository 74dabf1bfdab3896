"""Open napari on a sample, with the Segment dock."""

import os
import sys
from importlib.util import find_spec

import napari

from napari_egsis.errors import InputError
from napari_egsis.extras import how_to_install


def launch() -> None:
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError("The viewer needs Qt. " + how_to_install("pyqt6"))
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & {
        k for k, v in os.environ.items() if v
    }:
        raise InputError(
            "The viewer needs a display. For what works without one, see: napari-egsis --help"
        )
    viewer = napari.Viewer()
    show_sample(viewer)
    napari.run()


def show_sample(viewer: napari.Viewer) -> None:
    from qtpy.QtWidgets import QApplication

    from napari_egsis.plugin.widgets.window import PLUGIN, open_dock

    viewer.open_sample(PLUGIN, "photograph")
    open_dock(viewer, "Segment")
    QApplication.processEvents()  # The dock has narrowed the canvas.
    viewer.reset_view()
