"""The Segment dock."""

from functools import partial
from typing import Any

import napari

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import Keys
from napari_egsis.plugin.segment.panels.classifier import ClassifierPanel
from napari_egsis.plugin.segment.panels.download import DownloadPanel
from napari_egsis.plugin.segment.panels.image_options import ImageOptions
from napari_egsis.plugin.segment.panels.jobs import JobPanel
from napari_egsis.plugin.segment.panels.objects import ObjectsPanel
from napari_egsis.plugin.segment.panels.painting import PaintingPanel
from napari_egsis.plugin.segment.panels.project import ProjectPanel
from napari_egsis.plugin.segment.panels.sections import Advanced, Overlays, Studies
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import show_if
from napari_egsis.plugin.widgets.window import SEGMENT, focus_canvas, open_dock


class SegmentDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = SegmentController(napari_viewer, self.scheduler)
        self.project, self.jobs = ProjectPanel(controller), JobPanel(controller)
        self.painting, self.download = PaintingPanel(controller), DownloadPanel(controller)
        self.objects = ObjectsPanel(controller, partial(open_dock, napari_viewer))
        self.classifier = ClassifierPanel(controller)
        self.studies = Studies(
            controller, self.project.open_files, partial(open_dock, napari_viewer)
        )
        self.image_options, self.advanced = ImageOptions(controller), Advanced(controller)
        self.overlays = Overlays(controller)
        self._folds = [self.studies, self.image_options, self.advanced, self.overlays]
        for fold in self._folds:
            fold.toggle.changed.connect(self._folded)
        self._layers: Any = None
        self._keys, self._waiting = Keys(controller), False
        self.status.min_height = 58  # Three lines, so that the buttons below it stay in place.
        self.status.native.setStyleSheet("background: rgba(128, 128, 128, 40); padding: 3px")
        self.status.native.setObjectName(SEGMENT)
        controller.storage.changed.connect(self.refresh)
        panels = (
            self.project,
            self.jobs,
            self.status,
            self.download,
            self.painting,
            self.objects,
            self.classifier,
        )
        self.build(controller, *panels, *self._folds)
        controller.proofreading.runner.progressed.connect(self._progressed)
        controller.proofreading.runner.idled.connect(self._idled)
        self.guard_work(controller.session)

    def refresh(self) -> None:
        workspace = self.controller.workspace
        self._keys.follow()
        if workspace.layers is not self._layers:  # Qt passes the focus on from removed controls.
            self._layers = workspace.layers
            focus_canvas(self.native)
        for panel in (self.project, self.jobs, self.painting, self.objects, self.classifier):
            panel.refresh()
        self.download.refresh()
        show_if(self.studies, not workspace.choices.step.shared)
        if workspace.chosen and not self._waiting:  # Its region is chosen there.
            self.image_options.set_open(True)
            self._note_folds()
        self._waiting = workspace.chosen is not None
        for fold in self._folds:
            if fold.is_open != (fold.title in workspace.project.controls.sections):
                fold.set_open(not fold.is_open)
            if fold.is_open:
                fold.refresh()

    def _release(self) -> None:
        super()._release()
        self.controller.storage.changed.disconnect(self.refresh)
        self.classifier.release()
        self._keys.release()

    def _note_folds(self) -> None:
        self.controller.set_controls(sections=tuple(f.title for f in self._folds if f.is_open))

    def _folded(self) -> None:
        self._note_folds()
        self.refresh()
