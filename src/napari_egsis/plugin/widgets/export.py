"""The one Export menu, which the Segment dock and the Objects dock both show."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.widgets import PushButton

from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import Entries, menu_button
from napari_egsis.plugin.workspace.session import Session
from napari_egsis.workflows.exporting import folder_for
from napari_egsis.workflows.exports.formats import FORMATS, ExportFormat, format_for

THIS_IMAGE, WHOLE_PROJECT = "This image…", "The whole project…"
_TOOLTIP = (
    "Save the table, outlines, masks, meshes or tracks of this image or of the whole project. You "
    "choose the format when you name the file."
)


def export_button(session: Session) -> PushButton:
    """Its progress and its outcome are told by `session.applying`."""
    return menu_button("Export", _TOOLTIP, partial(export_entries, session))


def export_entries(session: Session) -> Entries:
    workspace, exporting = session.workspace, session.exporting
    present, project = workspace.present, workspace.project
    source = project.home.path.stem if project.home else project.folder and project.folder.path.name
    whole = f"{source or 'project'} {workspace.choices.set_name}"
    entries: dict[str, Callable[[], None] | None] = {THIS_IMAGE: None, WHOLE_PROJECT: None}
    if present:
        name = f"{present.image.name} {present.set_name}"
        entries[THIS_IMAGE] = partial(_ask, session, "Export this image", name, exporting.image)
    if project.annotations:
        title = "Export the whole project"
        entries[WHOLE_PROJECT] = partial(_ask, session, title, whole, exporting.project, many=True)
    if layer := exporting.table and exporting.table.layer_name():
        ask = partial(_ask, session, "Export the layer", f"{layer} objects", exporting.layer)
        entries[f"The layer '{layer}'…"] = ask
    return entries


def _ask(
    session: Session,
    title: str,
    name: str,
    write: Callable[[Path, ExportFormat], None],
    *,
    many: bool = False,
) -> None:
    with session.workspace.explaining():
        session.applying.check_idle()
        name = re.sub(r'[<>:"/\\|?*.]', "_", name)
        if not (answer := dialogs.ask_to_export(title, name, session.exporting.kind)):
            return
        path, kind = _resolved(*answer)
        if path != answer[0] and path.exists():
            question = f"{path.name} exists already. Do you want to replace it?"
        elif many and (folder := folder_for(path, kind)) and any(folder.glob("*")):
            question = (
                f"Each image gets a file in the folder '{folder.name}', which has files already. "
                "Do you want to replace those that have the same names?"
            )
        else:
            question = ""
        if not question or dialogs.confirm(title, question):
            write(path, kind)


def _resolved(path: Path, chosen: ExportFormat) -> tuple[Path, ExportFormat]:
    """An ending that the user typed wins over the chosen format. A missing one is added."""
    typed = next((kind for kind in FORMATS if kind.ending_of(path)), None)
    if not typed:
        return path.with_name(path.name + chosen.endings[0]), chosen
    return path, format_for(path, typed.mask and chosen.mask)
