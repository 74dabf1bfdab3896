"""The buttons that train a network and go back to the model before, and its accuracy."""

from typing import Any

from magicgui.widgets import Container
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.segment.controller import SegmentController
from napari_egsis.plugin.widgets.parts import (
    button,
    even_row,
    set_quietly,
    set_text,
    show_if,
    text_label,
)
from napari_egsis.project.edits.training import TRAINED
from napari_egsis.workflows.training import describe

_ESTIMATE = (
    "A fifth of your examples was held out for this estimate. It does not see false objects where "
    "you have labelled nothing, and other images may do worse."
)


class TrainingPanel(Container[Any]):
    def __init__(self, controller: SegmentController) -> None:
        self._controller, act = controller, controller.action
        self.train = button(
            "Train",
            "Train a network on the objects that you accepted, corrected or deleted, on your "
            "strokes, and on the images that are done. It needs the 'deep' extra.",
            act(controller.train),
        )
        self.earlier = button(
            "Earlier model",
            "Go back to the model before the last training. A second click comes forward again.",
            act(controller.training.go_back),
        )
        for one in (self.train, self.earlier):
            one.max_height = 22
        self.accuracy = text_label()
        self.accuracy.tooltip = _ESTIMATE
        self.accuracy.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        super().__init__(widgets=[even_row(self.train, self.earlier), self.accuracy], labels=False)
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(2)

    def refresh(self) -> None:
        workspace, busy = self._controller.workspace, self._controller.training.runner.busy
        own = workspace.choices.searching
        show_if(self, "training" in own.step.controls)
        network = own.classifier.trained if own.classifier and own.job == TRAINED else None
        set_text(
            self.train, "Training…" if busy else "Train again" if network else "Train a network"
        )
        self.train.enabled = bool(workspace.present) and not busy
        show_if(self.earlier, bool(own.classifier and own.classifier.trained))
        show_if(self.accuracy, bool(network))
        set_quietly(self.accuracy, describe(network) if network else "")
