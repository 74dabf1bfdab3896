"""The Segment dock. It shows one step at a time, between a head and a foot that stay."""

from typing import Any

import napari

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.keys import Keys
from napari_egsis.plugin.segment.panels.download import DownloadPanel
from napari_egsis.plugin.segment.panels.foot import Foot
from napari_egsis.plugin.segment.panels.head import Head
from napari_egsis.plugin.segment.panels.images import ImagesStep
from napari_egsis.plugin.segment.panels.notices import Notices
from napari_egsis.plugin.segment.panels.results import ResultsStep
from napari_egsis.plugin.segment.panels.review import ReviewStep
from napari_egsis.plugin.segment.panels.segmenting import SegmentStep
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import show_if
from napari_egsis.plugin.widgets.window import SEGMENT, focus_canvas
from napari_egsis.project.view import DockStep


class SegmentDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = SegmentController(napari_viewer, self.scheduler)
        self.head, self.foot = Head(controller), Foot(controller)
        self.images, self.segment = ImagesStep(controller), SegmentStep(controller)
        self.review, self.results = ReviewStep(controller), ResultsStep(controller)
        self.notices, self.download = (
            Notices(controller, self.images.regroup),
            DownloadPanel(controller),
        )
        self.steps: dict[DockStep, Any] = {
            "Images": self.images,
            "Segment": self.segment,
            "Review": self.review,
            "Results": self.results,
        }
        own = self.segment
        self._folds = [self.images.image_options, own.trimaps, own.overlays, own.advanced]
        for fold in self._folds:
            fold.toggle.changed.connect(self._folded)
        self._layers: Any = None
        self._keys, self._waiting = Keys(controller), False
        self.status.min_height = 58  # Three lines, so that the controls above it stay in place.
        self.status.native.setStyleSheet("background: rgba(128, 128, 128, 40); padding: 3px")
        self.status.native.setObjectName(SEGMENT)
        controller.storage.changed.connect(self.refresh)
        controller.session.classifying.changed.connect(self.refresh)
        controller.ranking.changed.connect(self.refresh)
        body = self.notices, self.download, *self.steps.values()
        self.build(
            controller, *body, stretch=False, head=[self.head], foot=[self.status, self.foot]
        )
        for step in self.steps.values():
            self._body.native.layout().setStretchFactor(step.native, 1)
        self.show_progress_of(controller.proofreading.runner)
        self.show_progress_of(controller.training.runner)
        self.show_progress_of(controller.session.classifying.runner)
        self.show_progress_of(controller.importer)
        self.show_progress_of(controller.storage.opener)
        self.guard_work(controller.session)
        controller.get_shapes_ready()

    def refresh(self) -> None:
        workspace = self.controller.workspace
        self._keys.follow()
        if workspace.layers is not self._layers:  # Qt passes the focus on from removed controls.
            self._layers = workspace.layers
            focus_canvas(self.native)
        if workspace.chosen and not self._waiting:  # Its region is chosen there.
            self.images.image_options.set_open(True)
            self._note_folds()
        self._waiting, shown = workspace.chosen is not None, self.steps[self.controller.step]
        for step in sorted(self.steps.values(), key=lambda step: step is shown):
            show_if(step, step is shown)
        if shown is not self.images:
            self.images.pixel_size.put_away()
        for panel in (self.head, self.notices, self.download, shown, self.foot):
            panel.refresh()
        for fold in self._folds:
            if fold.is_open != (fold.title in workspace.project.controls.sections):
                fold.set_open(not fold.is_open)
            if fold.is_open:
                fold.refresh()

    def shut(self) -> None:
        self.images.channels.put_away()
        self.images.pixel_size.put_away()
        super().shut()

    def _release(self) -> None:
        super()._release()
        self.controller.storage.changed.disconnect(self.refresh)
        self.controller.session.classifying.changed.disconnect(self.refresh)
        self.images.channels.release()
        self.results.release()
        self._keys.release()

    def _note_folds(self) -> None:
        self.controller.set_controls(sections=tuple(f.title for f in self._folds if f.is_open))

    def _folded(self) -> None:
        self._note_folds()
        self.refresh()
