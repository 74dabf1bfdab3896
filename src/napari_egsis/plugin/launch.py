"""Open napari on a sample, with the two main docks."""

import os
import sys
from importlib.util import find_spec

import napari

from napari_egsis.engine.evidence.seeds import OBJECT
from napari_egsis.errors import InputError

PLUGIN = "napari-egsis"


def launch() -> None:
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError(
            'The viewer needs Qt. In the napari-egsis folder, run: pip install ".[pyqt6]"'
        )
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

    viewer.open_sample(PLUGIN, "photograph")
    first, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")
    viewer.window.add_plugin_dock_widget(PLUGIN, "Metrics", tabify=True)
    first.show()
    first.raise_()
    widget.controller.tools.choose_class(OBJECT)
    QApplication.processEvents()  # The docks have narrowed the canvas.
    viewer.reset_view()
