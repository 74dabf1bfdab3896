"""The Data set dock."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import pandas as pd
from magicgui.widgets import CheckBox, ComboBox, LineEdit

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
from napari_egsis.scoring.rules import Rules, parse_void

_COLUMNS = {
    "iou": "IoU",
    f"{FLOOR}iou": "Floor",
    f"{CEILING}iou": "Ceiling",
    CLICKS[0.9]: "Clicks to 0.90",
    "boundary_f": "Boundary F",
    "hd95": "HD95",
    "band_error": "Band error",
    OBJECT_F1: "F1",
    "panoptic_quality": "PQ",
    "found_objects": "Found",
    "true_objects": "True",
    "splits": "Splits",
    "merges": "Merges",
}


class DatasetDock(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        browser = self.browser = DatasetController(napari_viewer, self.scheduler)
        self.folder = path_edit(
            "folder", "GrabCut's layout, or images/ seeds/ truth/ instances/.", "d"
        )
        self.folder.changed.connect(lambda: self.guarded(self._open, None)())
        self.kind = Choice(
            "seeds",
            "The folder of seeds. 'rect' is a box alone.",
            lambda kind: self.guarded(self._open, kind)(),
        )
        self.spacing = LineEdit(
            label="spacing",
            tooltip="Such as 6,1,1 or 2,0.5,0.5um. Empty for each file's own pixel size.",
        )
        self.axes = LineEdit(label="axes", tooltip="Such as ZCYX. Empty for each file's own.")
        self.series = LineEdit(label="series", tooltip="Which image of a file that has several.")
        self.masks = ComboBox(
            label="masks",
            tooltip="How masks of photographs with an EXIF rotation were drawn.",
            choices=[("as their files tell", None), *DRAWN_CHOICES.items()],
        )
        self.void = LineEdit(label="void", tooltip="A label of the truth to leave out, or 'none'.")
        self.background = Choice("truth's 0", "The truth's background.", self._choose_background)
        self.worst_first = CheckBox(
            text="Worst first", tooltip="Sort by IoU, or by F1 for objects."
        )
        self.worst_first.changed.connect(self._sort)
        self.clicks = CheckBox(
            text="Count clicks", tooltip="Also simulate a clicking user, which is slower."
        )
        self.objects = CheckBox(
            text="Score objects", tooltip="Find each object, and match it with those in instances/."
        )
        self.sheet = Sheet()
        self.sheet.view.cellClicked.connect(
            lambda r, _: self._with_options(browser.show, browser.cases()[r])
        )
        tooltip = "Your strokes stay with each case."
        self.previous = button("Previous", tooltip, lambda: self._with_options(browser.step, -1))
        self.next = button("Next", tooltip, lambda: self._with_options(browser.step, 1))
        self.run_all = button(
            "Run all",
            "Score every case from its files, with the Segment dock's settings.",
            lambda: self._with_options(browser.run_all),
        )
        self.export = button(
            "Export CSV…",
            "Save the scores.",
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
        table = scores.filter(list(_COLUMNS)).rename(columns=_COLUMNS)
        table = table.astype(object).where(table.notna(), "")
        titles = [case.name + " (edited)" * browser.has_changes(case) for case in cases]
        table.insert(0, "Case", titles)
        self.sheet.show_table(table, tips=list(scores.get("problem", [])))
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
