"""What the Segment dock asks above every step: unsaved work, a missing image, grouped files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import Container

from napari_egsis.io.formats.endings import ZARR_FILES
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.buttons import AMBER, BLUE, Notice
from napari_egsis.plugin.widgets.parts import (
    button,
    show_if,
)
from napari_egsis.project.folder import Folder
from napari_egsis.project.storage.recovery import Offer
from napari_egsis.project.storage.references import OtherPixelsError


class Notices(Container[Any]):
    def __init__(self, controller: SegmentController, regroup: Callable[[], None]) -> None:
        self._workspace, self._storage, act = (
            controller.workspace,
            controller.storage,
            controller.action,
        )
        self.recover = button(
            "Recover",
            "Open that work.",
            act(lambda: self._storage.recover(self._storage.offers[0])),
        )
        self.discard = button("Discard…", "Delete that work for good.", act(self._discard))
        self.later = button("Later", "Ask again in the next window.", self._storage.postpone)
        self.offer = Notice(AMBER, self.recover, self.discard, self.later)
        self.locate = button("Find the image…", "Choose its file.", act(self._locate))
        self.missing = Notice(AMBER, self.locate)
        self.regroup = button("Files…", "See or change which files make an image.", act(regroup))
        self.agree = button("OK", "Close this message.", lambda: self.grouping.tell(""))
        self.grouping = Notice(BLUE, self.regroup, self.agree)
        super().__init__(widgets=[self.offer, self.missing, self.grouping], labels=False)
        self.margins = (0, 0, 0, 0)
        self._folder: Folder | None = None

    def refresh(self) -> None:
        workspace, storage, present = self._workspace, self._storage, self._workspace.present
        missing = storage.missing
        self.missing.tell(missing.pixels.lack(present.grid) if missing and present else "")
        show_if(self.locate, bool(missing and missing.pixels.reference))
        self.offer.tell(_describe(storage.offers))
        if (folder := workspace.project.folder) != self._folder:
            self._folder = folder
            self.grouping.tell(" ".join(folder.summary() if folder else ()))

    def _discard(self) -> None:
        offer = self._storage.offers[0]
        if dialogs.confirm("Discard", f"{_describe([offer])} Delete it for good?"):
            self._storage.discard(offer)

    def _locate(self) -> None:
        path: Path | None = dialogs.ask_to_open("Find the image", dialogs.ANY_FILE)
        if path is None:
            return
        path = path.parent if path.name in ZARR_FILES else path
        try:
            self._storage.locate(path)
        except OtherPixelsError as error:
            if dialogs.confirm("Another image", f"{error} Use it all the same?"):
                self._storage.locate(path, accept=True)


def _describe(found: list[Offer]) -> str:
    if not found:
        return ""
    names, time = found[0].names, found[0].time
    listed = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
    within = f", in {found[0].file}," if found[0].file else ""
    others = f" There is older work too ({len(found) - 1})." * (len(found) > 1)
    return f"Work on {listed}{within} was left unsaved on {time:%d %b at %H:%M}.{others}"
