"""The Metrics dock."""

from functools import partial
from typing import Any

import napari
import pandas as pd
from magicgui.widgets import CheckBox, Label, LineEdit

from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import (
    TRUTH_BACKGROUNDS,
    Choice,
    Fold,
    LayerList,
    Sheet,
    button,
    group,
    row,
)
from napari_egsis.scoring.metrics import ERROR_COLORS, ERROR_NAMES, METRICS


class MetricsDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.controller = MetricsController(napari_viewer, self.scheduler)
        self.result = Choice("result", "The segmentation to score.", partial(self._set, "result"))
        self.truth = Choice(
            "truth", "A mask, or an image of class ids.", partial(self._set, "truth")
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
        self.references = LayerList(
            "references",
            "Further masks of this image. Their agreement is the ceiling.",
            partial(self._set, "references"),
        )
        self.errors = CheckBox(text="Show errors", tooltip="Add a layer of the wrong pixels.")
        self.errors.changed.connect(partial(self._set, "show_errors"))
        self.legend = Label(
            value=" ".join(
                f'<font color="{ERROR_COLORS[kind]}">■</font>&nbsp;{name.replace(" ", "&nbsp;")}'
                for kind, name in ERROR_NAMES.items()
            )
        )
        self.legend.native.setWordWrap(True)
        self.sheet = Sheet()
        self.export = button("Export CSV…", "Save the scores.", self.guarded(self._export))
        self.build(
            self.controller,
            group(self.result, self.truth, self.seeds, self.mixed, labels=True),
            self.sheet,
            self.status,
            row(self.errors, self.export),
            self.legend,
            Fold(
                "More", group(self.background, self.erased, self.void, self.references, labels=True)
            ),
        )

    def refresh(self) -> None:
        controller, offered = self.controller, self.controller.offered()
        for choice, layer in (
            (self.result, controller.result),
            (self.truth, controller.truth),
            (self.seeds, controller.seeds),
        ):
            choice.offer_layers(offered, layer)
        self.mixed.offer({"left out": "ignore", "foreground": "foreground"}, controller.mixed)
        self.background.offer(TRUTH_BACKGROUNDS, controller.truth_background)
        self.erased.offer(
            {"as it appears": None, "is background": 0, "is erased; 1 is background": 1},
            controller.prediction_background,
        )
        self.references.offer_layers(
            [
                layer
                for layer in offered
                if layer not in (controller.result, controller.truth, controller.seeds)
            ],
            controller.references,
        )
        self.legend.visible = controller.show_errors
        table = (
            controller.scores.table if controller.scores else pd.DataFrame(columns=list(METRICS))
        )
        self.sheet.show_table(table.rename(columns=METRICS).T, row_names=True)
        self.sheet.fit_rows()

    def _set(self, name: str, value: Any) -> None:
        setattr(self.controller, name, value)
        self.controller.update()

    def _export(self) -> None:
        controller, table = self.controller, None
        if controller.scores:
            table = controller.scores.table.reset_index(names="row")
            table = table.assign(
                result=controller.result.name,
                truth=controller.truth.name,
                pairing=controller.scores.pairing,
                unit=controller.scores.unit or "",
            )
        dialogs.export_table(table, "scores")
