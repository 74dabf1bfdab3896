"""The step Images: open files, see the list of images, and say how their pixels are read."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, Label
from npe2 import PluginManager

from napari_egsis.errors import InputError
from napari_egsis.io import classifier_file
from napari_egsis.io.folders.questions import AmbiguousNamesError
from napari_egsis.io.work import SUFFIX
from napari_egsis.plugin.segment import advice
from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.panels.channels import ChannelsPanel
from napari_egsis.plugin.segment.panels.image_list import ImageList
from napari_egsis.plugin.segment.panels.image_options import ImageOptions
from napari_egsis.plugin.segment.panels.pixel_size import PixelSizePanel
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.grouping import GroupingDialog
from napari_egsis.plugin.widgets.manual import Manual
from napari_egsis.plugin.widgets.parts import (
    button,
    even_row,
    group,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.widgets.window import METRICS, PLUGIN, open_dock
from napari_egsis.plugin.workspace.choosing import go_to, on_offer

_NO_TRIMAP = (
    "No trimap was found for this image. A GrabCut case has folders such as 'data', 'lasso' and "
    "'segmentation' beside each other, whose files have the same name. If the trimap is elsewhere, "
    "open it too, and choose it under 'Segment > Trimap and thesis preset'."
)


class ImagesStep(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, self._workspace, act = controller, controller.workspace, controller.action
        self.open = button(
            "Open files…",
            "Open images, a project or a classifier. For OME-Zarr, choose the zarr.json or "
            ".zattrs in its folder.",
            act(self.open_files),
        )
        self.folder = button(
            "Open folder…",
            "Open a folder of images, a plate or an OME-Zarr image.",
            act(self._open_folder),
        )
        self.case = button(
            "Open GrabCut case (image and trimap)…",
            "Choose the image or its trimap. It is segmented, and scored against its ground truth.",
            act(self._open_case),
        )
        self.samples = {
            sample.key: button(sample.display_name, "", act(partial(self._open_sample, sample.key)))
            for sample in PluginManager.instance()[PLUGIN].contributions.sample_data or ()
        }
        self.manual = button("Read the manual", "", lambda: Manual(self.native).show())
        self._welcome = group(
            Label(value="<b>Or try a sample</b>"), *self.samples.values(), self.manual
        )
        self._welcome.native.layout().addStretch(1)
        self.list, self.about = ImageList(controller), text_label()
        self.image_options = ImageOptions(controller, self.regroup)
        self.channels, self.pixel_size = ChannelsPanel(controller), PixelSizePanel(controller)
        self._own = group(self.list, self.channels, self.pixel_size, self.about, self.image_options)
        self._own.native.layout().setStretch(0, 1)
        widgets = [even_row(self.open, self.folder), self.case, self._welcome, self._own]
        super().__init__(widgets=widgets, labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(4)

    def refresh(self) -> None:
        for panel in (self.list, self.channels, self.pixel_size):
            panel.refresh()
        empty = not on_offer(self._workspace)
        show_if(self._welcome, empty)
        show_if(self._own, not empty)
        set_quietly(self.about, advice.about(self._workspace.axes))
        show_if(self.about, bool(self.about.value))

    def open_files(self) -> None:
        """Ask for files and open them. If one cannot be read, the others still open."""
        workspace, errors, first = self._workspace, [], None
        paths = dialogs.ask_to_open_several("Open", dialogs.ANY_FILE)
        if len(paths) > 1 and any(path.suffix.lower() == SUFFIX for path in paths):
            raise InputError("Open a project on its own. Images can then be added to it.")
        for path in sorted(paths, key=lambda path: path.suffix.lower() == classifier_file.SUFFIX):
            try:
                if path.suffix.lower() == classifier_file.SUFFIX:
                    self._controller.open_classifier(path)
                elif path.suffix.lower() == SUFFIX:
                    self._controller.storage.open(path)
                else:
                    dialogs.add_file(workspace.viewer, path)
            except InputError as error:
                errors.append(str(error))
                continue
            workspace.sync()
            first = first or self._controller.navigation.current
        if len(paths) > 1 and first in on_offer(workspace).values():
            go_to(workspace, first)
        if errors:
            raise InputError("\n".join(errors))

    def regroup(self) -> None:
        if folder := self._workspace.project.folder:
            self._ask_for_grouping(folder.path, folder.pattern)

    def _open_folder(self) -> None:
        if path := dialogs.ask_for_folder("Open a folder of images"):
            try:
                self._controller.tools.open_folder(path)
            except AmbiguousNamesError:
                self._ask_for_grouping(path, None)

    def _ask_for_grouping(self, path: Path, pattern: str | None) -> None:
        if (dialog := GroupingDialog(path, pattern)).exec():
            self._controller.tools.open_folder(path, dialog.pattern)

    def _open_case(self) -> None:
        if not (path := dialogs.ask_to_open("Open an image or its trimap", dialogs.ANY_FILE)):
            return
        self._controller.prepare_for_case()
        dialogs.add_file(self._workspace.viewer, path)
        self._workspace.sync()
        self._controller.set_controls(step=None)
        self._score()
        if not self._workspace.choices.is_marked:
            raise InputError(_NO_TRIMAP)

    def _open_sample(self, key: str) -> None:
        self._workspace.viewer.open_sample(PLUGIN, key)
        self._workspace.sync()
        self._controller.set_controls(step=None)

    def _score(self) -> None:
        if any(self._workspace.choices.truths):
            open_dock(self._workspace.viewer, METRICS)
