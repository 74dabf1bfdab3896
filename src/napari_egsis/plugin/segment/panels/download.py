"""The Segment dock's notice of a network that has yet to be installed or downloaded."""

from magicgui.widgets import ProgressBar
from qtpy.QtWidgets import QApplication

from napari_egsis.extras import install_command
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.buttons import AMBER, Notice
from napari_egsis.plugin.widgets.parts import button, show_if


class DownloadPanel(Notice):
    def __init__(self, controller: SegmentController) -> None:
        downloads, act = controller.downloads, controller.action
        self._downloads, self.progress = downloads, ProgressBar(max=100)
        self.accept = button("Download", "You can paint on meanwhile.", act(downloads.accept))
        self.decline = button(
            "Go on without", "Use the color engine alone.", act(controller.decline_download)
        )
        self.cancel = button("Cancel", "Stop the download.", act(downloads.cancel))
        self.copy = button("Copy command", "Copy it, to paste it into a terminal.", _copy_command)
        super().__init__(AMBER, self.copy, self.accept, self.decline, self.progress, self.cancel)
        downloads.runner.progressed.connect(self._progressed)

    def refresh(self) -> None:
        lack, under_way = self._downloads.lack, self._downloads.under_way
        self.tell(lack.text if lack else "")
        if not lack:
            return
        self.accept.text = "Try again" if lack.problem else "Download"
        self.accept.enabled = bool(lack.problem) or lack.size is not None
        for widget in (self.accept, self.decline, self.progress, self.cancel):
            show_if(widget, under_way == (widget in (self.progress, self.cancel)))
        show_if(self.copy, lack.problem.endswith(install_command("deep")))
        if not under_way:
            self.progress.value = 0

    def _progressed(self, _stage: str, share: float) -> None:
        self.progress.value = round(100 * share)


def _copy_command() -> None:
    if clipboard := QApplication.clipboard():
        clipboard.setText(install_command("deep"))
