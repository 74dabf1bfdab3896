"""The Metrics dock."""

from functools import partial
from typing import Any

import napari
from magicgui.widgets import CheckBox, Label, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.plugin.metrics.scores import COLORS, CONTROLS
from napari_egsis.plugin.metrics.table import ScoreTable
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import (
    TRUTH_BACKGROUNDS,
    Choice,
    Fold,
    Several,
    button,
    group,
    row,
    set_quietly,
    show_if,
    text_label,
)
from napari_egsis.plugin.widgets.window import follow_sight
from napari_egsis.scoring.metrics import ERROR_NAMES
from napari_egsis.scoring.objects import OUTCOME_NAMES

_KINDS = {"automatic": None, "classes": "classes", "objects": "objects"}
_RESULT_BACKGROUNDS = {"as it appears": None, "is background": 0, "is erased; 1 is background": 1}


class MetricsDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        controller = self.controller = MetricsController(napari_viewer, self.scheduler)
        self.result = Choice(
            "result", "Choose the segmentation to score.", partial(self._set, "result")
        )
        self.truth = Choice(
            "truth",
            "Choose the ground truth: a mask, an image of class ids, or an id for each object.",
            partial(self._set, "truth"),
        )
        self.errors = CheckBox(
            text="Show errors", tooltip="Add a layer that shows the wrong pixels or objects."
        )
        self.errors.changed.connect(partial(self._set, "show_errors"))
        self.export = button(
            "Export CSV…",
            "Save the scores as a table that names the method in each row.",
            self.guarded(lambda: dialogs.export_table(controller.csv_table(), "scores")),
        )
        self.resume = button(
            "Compare methods",
            "Segment this image with the methods that are not on screen, and score them.",
            controller.resume,
        )
        self.sheet, self.legend, self.more = ScoreTable(), text_label(), self._rare_choices()
        self.legend.native.setTextFormat(Qt.TextFormat.RichText)
        self.legend.native.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        for label in (self.legend.native, self.status.native):
            policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            policy.setHeightForWidth(True)  # Or it would ask for the lines of a narrow dock.
            label.setSizePolicy(policy)
        self.more.remove(self.more.toggle)  # It goes into the top row, which saves a line.
        top = row(
            Label(value="result"), self.result, Label(value="truth"), self.truth, self.more.toggle
        )
        actions = row(self.errors, self.legend, self.resume, self.export)
        for line, widget in ((top, self.result), (top, self.truth), (actions, self.legend)):
            line.native.layout().setStretchFactor(widget.native, 1)
        self.build(controller, top, self.sheet, actions, self.status, self.more)
        self.show_progress_of(controller.others.runner)
        self.guard_work(controller.session)
        self.scheduler.post(lambda: follow_sight(self.native, controller.others.set_in_sight))

    def _rare_choices(self) -> Fold:
        self.compare = Choice(
            "compare",
            "Classes are compared pixel by pixel, and objects are matched by their overlap.",
            self.controller.choose_kind,
        )
        self.seeds = Choice(
            "seeds",
            "The other methods, the baseline and the band error use these marks. Choose (none) to "
            "score only the result.",
            partial(self._set, "seeds"),
        )
        self.mixed = Choice(
            "mixed pixels",
            "GrabCut's ground truth marks pixels on the outline with 128. They are usually left "
            "out of the scores, but the thesis counts them as foreground.",
            partial(self._set, "mixed"),
        )
        self.background = Choice(
            CONTROLS["truth_background"],
            "Say what 0 means in the truth, if the labels are paired wrongly.",
            partial(self._set, "truth_background"),
        )
        self.erased = Choice(
            CONTROLS["prediction_background"],
            "Say what 0 means in a result that another program made.",
            partial(self._set, "prediction_background"),
        )
        self.void = LineEdit(
            label=CONTROLS["void"],
            tooltip="Type a label of the truth to leave out of the scores, such as 255, or 'none'.",
        )
        self.void.changed.connect(partial(self._set, "void"))
        self.references = Several(
            "more truths",
            "Select other ground truths of this image. Each score is then the mean over all of "
            "them, and a row shows how well they agree with each other.",
            partial(self._set, "references"),
        )
        self.planes = CheckBox(
            text="Plane by plane",
            tooltip="Count an id that is in two planes as two objects, and not as one in 3D.",
        )
        self.planes.changed.connect(partial(self._set, "planes_apart"))
        self._for_classes = group(
            row(
                group(self.seeds, self.mixed, labels=True),
                group(self.background, self.erased, labels=True),
            ),
            group(self.void, self.references, labels=True),
        )
        return Fold("More", group(self.compare, labels=True), self.planes, self._for_classes)

    def refresh(self) -> None:
        controller, offered = self.controller, self.controller.offered()
        self.result.offer_layers(offered, controller.result)
        self.truth.offer_layers(offered, controller.truth)
        self.seeds.offer_layers(offered, controller.seeds)
        self.mixed.offer({"left out": "ignore", "foreground": "foreground"}, controller.mixed)
        self.background.offer(TRUTH_BACKGROUNDS, controller.truth_background)
        self.erased.offer(_RESULT_BACKGROUNDS, controller.prediction_background)
        chosen = controller.result, controller.truth, controller.seeds
        others = [layer for layer in offered if layer not in chosen]
        self.references.offer_layers(others, controller.references)
        self.compare.offer(_KINDS, controller.compare)
        objects = controller.kind == "objects"
        show_if(self._for_classes, not objects)
        show_if(self.planes, objects and getattr(controller.result, "ndim", 2) > 2)
        self._show_scores()

    def _show_scores(self) -> None:
        scores, others = self.controller.scores, self.controller.others
        show_if(self.sheet, scores is not None)
        show_if(self.resume, bool(others.paused))
        if scores:
            self.sheet.show_scores(scores, self.controller.awaited)
        kind = scores.kind if scores else self.controller.kind
        names = OUTCOME_NAMES if kind == "objects" else ERROR_NAMES
        swatches = (
            f'<font color="{color}">■</font>&nbsp;{names[label].replace(" ", "&nbsp;")}'
            for label, color in COLORS[kind].items()
        )
        set_quietly(self.legend, " ".join(swatches) * self.controller.show_errors)

    def _set(self, name: str, value: Any) -> None:
        setattr(self.controller, name, value)
        self.controller.update()
