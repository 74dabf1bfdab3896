"""The Data set dock."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import pandas as pd
from magicgui.widgets import CheckBox, ComboBox, LineEdit

from napari_egsis.evaluation.explanations import CLASS_HELP, OBJECT_HELP
from napari_egsis.evaluation.methods import AGREEMENT, BASELINE, METHOD_HELP
from napari_egsis.evaluation.objects import OBJECT_F1
from napari_egsis.evaluation.study import CEILING, CLICKS, FLOOR
from napari_egsis.io.source.orientation import DRAWN_CHOICES
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.dataset.controller import DatasetController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.widgets.dock import Dock
from napari_egsis.plugin.widgets.parts import (
    TRUTH_BACKGROUNDS,
    Choice,
    Fold,
    Sheet,
    button,
    group,
    path_edit,
    row,
)
from napari_egsis.scoring.metrics import METRICS
from napari_egsis.scoring.rules import Rules, parse_void

_COLUMNS = {
    "iou": ("IoU", CLASS_HELP["iou"]),
    f"{FLOOR}iou": ("Baseline IoU", METHOD_HELP[BASELINE]),
    f"{CEILING}iou": ("IoU between truths", METHOD_HELP[AGREEMENT]),
    CLICKS[0.9]: (
        "Clicks to 0.90",
        "A simulated user needs so many clicks to reach an IoU of 0.90. Fewer is better.",
    ),
    **{name: (METRICS[name], CLASS_HELP[name]) for name in ("boundary_f", "hd95", "band_error")},
    OBJECT_F1: ("F1", OBJECT_HELP["f1"]),
    "panoptic_quality": ("PQ", OBJECT_HELP["panoptic_quality"]),
    "found_objects": ("Found objects", "The result has so many objects."),
    "true_objects": ("True objects", "The ground truth has so many objects."),
    "splits": ("Splits", OBJECT_HELP["splits"]),
    "merges": ("Merges", OBJECT_HELP["merges"]),
}
"""The heading and the tooltip of each column of scores."""


class DatasetDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        browser = self.browser = DatasetController(napari_viewer, self.scheduler)
        self.folder = path_edit(
            "folder",
            "Choose the GrabCut data set, or a folder that holds the folders images, seeds, and "
            "truth or instances.",
            "d",
        )
        self.folder.changed.connect(lambda: self.guarded(self._open, None)())
        self.kind = Choice(
            "seeds",
            "Choose which seeds to use. In GrabCut, 'lasso' has the trimaps and 'rect' the boxes.",
            lambda kind: self.guarded(self._open, kind)(),
        )
        self.spacing = LineEdit(
            label="pixel size",
            tooltip="Type a pixel's size along each axis, such as 6,1,1 or 2,0.5,0.5um. Leave it "
            "empty to use the size in each file.",
        )
        self.axes = LineEdit(
            label="axes",
            tooltip="Type the order of the axes, such as ZCYX. Leave it empty to use the order in "
            "each file.",
        )
        self.series = LineEdit(
            label="series",
            tooltip="If a file holds several images, type the number or name of one.",
        )
        self.masks = ComboBox(
            label="masks",
            tooltip="A camera may store a photograph turned. Say which way its mask was drawn.",
            choices=[("as their files tell", None), *DRAWN_CHOICES.items()],
        )
        self.void = LineEdit(
            label="ignored label",
            tooltip="Type a label of the truth to leave out of the scores, such as 255, or 'none'.",
        )
        self.background = Choice(
            "0 in the truth", "Say what 0 means in the ground truth.", self._choose_background
        )
        self.worst_first = CheckBox(
            text="Worst first", tooltip="Sort the cases by IoU, or by F1 if objects are scored."
        )
        self.worst_first.changed.connect(self._sort)
        self.clicks = CheckBox(
            text="Count clicks",
            tooltip="Also count the clicks that a simulated user needs. This takes longer.",
        )
        self.objects = CheckBox(
            text="Score objects",
            tooltip="Find all objects, and match them with the true ones in the folder instances.",
        )
        self.sheet = Sheet()
        self.sheet.view.cellClicked.connect(
            lambda r, _: self._with_options(browser.show, browser.cases()[r])
        )
        tooltip = "Open another case. Your strokes stay with the case that you painted them on."
        self.previous = button("Previous", tooltip, lambda: self._with_options(browser.step, -1))
        self.next = button("Next", tooltip, lambda: self._with_options(browser.step, 1))
        self.run_all = button(
            "Run all",
            "Score every case from its files, with the Segment dock's settings.",
            lambda: self._with_options(browser.run_all),
        )
        self.export = button(
            "Export CSV…",
            "Save the scores as a table that names the method in each row.",
            self.guarded(lambda: dialogs.export_table(browser.table, "cases")),
        )
        more = self.axes, self.series, self.masks, self.void, self.background
        self.build(
            browser,
            group(self.folder, self.kind, self.spacing, labels=True),
            Fold("More", group(*more, labels=True)),
            row(self.worst_first, self.clicks),
            self.objects,
            self.sheet,
            row(self.previous, self.next, self.run_all, self.export),
            self.status,
            stretch=False,
        )
        self.guard_work(browser.session)

    def refresh(self) -> None:
        browser, cases = self.browser, self.browser.cases()
        self.kind.offer({kind: kind for kind in browser.kinds}, browser.kind)
        self.background.offer(TRUTH_BACKGROUNDS, browser.rules.truth_background)
        names = [case.name for case in cases]
        scores = pd.DataFrame(index=names)
        if len(browser.table):
            scores = browser.table.set_index("case").loc[names]
        shown = [name for name in _COLUMNS if name in scores]
        table = scores[shown].rename(columns=lambda name: _COLUMNS[name][0])
        table = table.astype(object).where(table.notna(), "")
        titles = [case.name + " (edited)" * browser.has_changes(case) for case in cases]
        table.insert(0, "Case", titles)
        self.sheet.show_table(table, tips=list(scores.get("problem", [])))
        for column, name in enumerate(shown, 1):
            heading: Any = self.sheet.view.horizontalHeaderItem(column)
            heading.setToolTip(f"<p>{_COLUMNS[name][1]}</p>")
        if browser.current in cases:
            self.sheet.view.selectRow(cases.index(browser.current))

    def _open(self, kind: str | None) -> None:
        folder = Path(str(self.folder.value))
        if folder.is_dir():  # Not while its name is still being typed.
            self.browser.open(folder, kind)

    def _choose_background(self, label: int | None) -> None:
        self.browser.rules = Rules(truth_background=label)

    def _sort(self, worst_first: bool) -> None:
        self.browser.worst_first = worst_first
        self.refresh()

    def _with_options(self, action: Callable[..., None], *arguments: Any) -> None:
        with self.browser.explaining():
            browser, series = self.browser, self.series.value.strip()
            browser.overrides = Overrides.parse(
                self.axes.value, None, self.spacing.value, series, self.masks.value
            )
            browser.rules = replace(browser.rules, void=parse_void(self.void.value))
            browser.clicks, browser.objects = self.clicks.value, self.objects.value
            action(*arguments)
