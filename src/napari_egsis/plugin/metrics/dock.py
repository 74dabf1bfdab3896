"""The Metrics dock."""

from functools import partial
from typing import Any

import napari
import pandas as pd
from magicgui.widgets import CheckBox, Label, LineEdit

from napari_egsis.evaluation.objects import RATES
from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.plugin.metrics.scores import COLORS
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import (
    TRUTH_BACKGROUNDS,
    Choice,
    Fold,
    Several,
    Sheet,
    button,
    group,
    row,
    set_quietly,
    show_if,
)
from napari_egsis.scoring.metrics import ERROR_NAMES, METRICS
from napari_egsis.scoring.objects import OUTCOME_NAMES

_KINDS = {"as the layers say": None, "classes": "classes", "objects": "objects"}
_RESULT_BACKGROUNDS = {"as it appears": None, "is background": 0, "is erased; 1 is background": 1}
_OBJECT_COLUMNS = RATES | {"panoptic_quality": "PQ"}


class MetricsDock(Dock):
    below = True

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.controller = MetricsController(napari_viewer, self.scheduler)
        self.compare = Choice(
            "compare",
            "Classes are paired by their ids, and objects by their overlap.",
            self.controller.choose_kind,
        )
        self.result = Choice("result", "The segmentation to score.", partial(self._set, "result"))
        self.truth = Choice(
            "truth", "A mask, class ids, or an id per object.", partial(self._set, "truth")
        )
        self.seeds = Choice(
            "seeds",
            "For the band error, and for the floor: a fill that ignores the image.",
            partial(self._set, "seeds"),
        )
        self.mixed = Choice(
            "mixed pixels",
            "Level 128 of GrabCut's truth. The thesis counts it as foreground.",
            partial(self._set, "mixed"),
        )
        self.background = Choice(
            "truth's 0",
            "Set this if the pairing shown is wrong.",
            partial(self._set, "truth_background"),
        )
        self.erased = Choice(
            "result's 0",
            "For a result that was made elsewhere.",
            partial(self._set, "prediction_background"),
        )
        self.void = LineEdit(
            label="void", tooltip="A label of the truth to leave out, such as 255, or 'none'."
        )
        self.void.changed.connect(partial(self._set, "void"))
        self.references = Several(
            "references",
            "Further masks of this image. Their agreement is the ceiling.",
            partial(self._set, "references"),
        )
        self.planes = CheckBox(
            text="Plane by plane", tooltip="An id in two planes is two objects, not one in 3D."
        )
        self.planes.changed.connect(partial(self._set, "planes_apart"))
        self.errors = CheckBox(
            text="Show errors", tooltip="Add a layer of the wrong pixels, or of each object's fate."
        )
        self.errors.changed.connect(partial(self._set, "show_errors"))
        self.legend = Label()
        self.legend.native.setWordWrap(True)
        self.sheet = Sheet()
        self.export = button("Export CSV…", "Save the scores.", self.guarded(self._export))
        self._for_classes = group(self.seeds, self.mixed, labels=True)
        self.more = Fold(
            "More", group(self.background, self.erased, self.void, self.references, labels=True)
        )
        self.build(
            self.controller,
            group(self.compare, self.result, self.truth, labels=True),
            self._for_classes,
            self.planes,
            self.sheet,
            self.status,
            row(self.errors, self.export),
            self.legend,
            self.more,
        )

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
        for widget in (self._for_classes, self.more):
            show_if(widget, not objects)
        show_if(self.planes, objects and getattr(controller.result, "ndim", 2) > 2)
        self._show_scores()

    def _show_scores(self) -> None:
        scores = self.controller.scores
        kind = scores.kind if scores else self.controller.kind
        titles = _OBJECT_COLUMNS if kind == "objects" else METRICS
        table = scores.table if scores else pd.DataFrame(columns=list(titles))
        table = table[list(titles)].rename(columns=titles)
        self.sheet.show_table(table if kind == "objects" else table.T, row_names=True)
        self.sheet.fit_rows()
        swatches = (
            f'<font color="{COLORS[kind][label]}">■</font>&nbsp;{name.replace(" ", "&nbsp;")}'
            for label, name in (OUTCOME_NAMES if kind == "objects" else ERROR_NAMES).items()
        )
        set_quietly(self.legend, " ".join(swatches))
        show_if(self.legend, self.controller.show_errors)

    def _set(self, name: str, value: Any) -> None:
        setattr(self.controller, name, value)
        self.controller.update()

    def _export(self) -> None:
        controller, table = self.controller, None
        if controller.scores:
            table = controller.scores.table.reset_index(names="row")
            table["result"], table["truth"] = controller.result.name, controller.truth.name
            table["pairing"] = controller.scores.pairing
            if controller.scores.kind == "classes":
                table["unit"] = controller.scores.unit or ""
        dialogs.export_table(table, "scores")
