"""The button for the table of tracks, which the Segment dock and the Lineage dock both show."""

import re

from magicgui.widgets import PushButton

from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.parts import button
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.workflows.exports.formats import TRACKS


def export_tracks_button(session: Session) -> PushButton:
    def export() -> None:
        with session.workspace.explaining():
            session.applying.check_idle()
            name = re.sub(r'[<>:"/\\|?*.]', "_", session.workspace.needed()[0].image.name)
            if path := dialogs.ask_to_save("Export the table of tracks", name, TRACKS.endings[0]):
                session.exporting.image(path, TRACKS)

    return button(
        "Export tracks…",
        "Save a table with a row for each track: its mother, duration, speed and cell-cycle time.",
        export,
    )
