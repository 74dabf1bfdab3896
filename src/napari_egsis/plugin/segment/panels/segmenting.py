"""The step Segment: the method, its tools, and the sections that most users leave folded."""

from typing import Any

from magicgui.widgets import Container

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.segment.panels.jobs import JobPanel
from napari_egsis.plugin.segment.panels.painting import PaintingPanel
from napari_egsis.plugin.segment.panels.relating import RelatingPanel
from napari_egsis.plugin.segment.panels.sections import Advanced, Overlays, Trimaps
from napari_egsis.plugin.segment.panels.splitting import SplittingPanel
from napari_egsis.plugin.segment.panels.training import TrainingPanel
from napari_egsis.plugin.widgets.parts import show_if
from napari_egsis.workflows.steps.tiled import TiledStep


class SegmentStep(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._workspace = controller.workspace
        self.jobs, self.painting = JobPanel(controller), PaintingPanel(controller)
        self.splitting, self.trimaps = SplittingPanel(controller), Trimaps(controller)
        self.advanced, self.overlays = Advanced(controller), Overlays(controller)
        self.training, self.relating = TrainingPanel(controller), RelatingPanel(controller)
        folds = self.trimaps, self.overlays, self.advanced
        super().__init__(
            widgets=[
                self.jobs,
                self.relating,
                self.painting,
                self.splitting,
                self.training,
                *folds,
            ],
            labels=False,
        )
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)
        self.native.layout().addStretch(1)

    def refresh(self) -> None:
        for panel in (self.jobs, self.relating, self.painting, self.splitting, self.training):
            panel.refresh()
        show_if(self.overlays, not issubclass(self._workspace.choices.step, TiledStep))
        show_if(self.trimaps, not self._workspace.choices.step.shared)
