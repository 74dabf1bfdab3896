"""The Data set dock's logic: step through cases, and score them all."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Layer

from napari_egsis.batch.recipe import Recipe
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.study import FLOOR, Study
from napari_egsis.evaluation.summary import problems
from napari_egsis.io.cases import Case
from napari_egsis.io.datasets import find_cases, seed_kinds
from napari_egsis.io.settings_file import settings_from
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.layer_data import case_data
from napari_egsis.plugin.layers.notes import companions, notes, role
from napari_egsis.plugin.layers.work.edits import edit_tracker_of
from napari_egsis.scoring.rules import Rules


class DatasetController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.kinds: list[str] = []
        self.kind: str | None = None
        self.current: Case | None = None
        self.table = pd.DataFrame()
        """What the last run gave."""
        self.worst_first, self.clicks = False, False
        self.overrides, self.rules = Overrides(), Rules()
        self._cases: list[Case] = []
        self._opened: dict[Case, list[tuple[Any, Array | None]]] = {}
        """The layers of the present case and of those with changes, and their pixels as read."""
        self.say("Choose a data set's folder.")

    def open(self, root: Path, kind: str | None = None) -> None:
        cases = find_cases(root, kind)
        self.runner.cancel()
        self._cases, self.kinds, self.table = cases, seed_kinds(root), pd.DataFrame()
        self.kind = kind or self.kinds[0]
        self.changed.emit()
        self.say(f"{len(cases)} cases. Click one to open it, or press 'Run all'.")

    def cases(self) -> list[Case]:
        """In the order shown. Those that could not be scored count as the worst."""
        if not self.worst_first or "iou" not in self.table:
            return self._cases
        ious = self.table.set_index("case")["iou"].fillna(-1)
        return sorted(self._cases, key=lambda case: ious[case.name])

    def has_changes(self, case: Case) -> bool:
        return case != self.current and case in self._opened

    def step(self, by: int) -> None:
        cases = self.cases()
        if not cases:
            raise InputError("Choose a data set's folder first.")
        self.show(
            cases[(cases.index(self.current) + by) % len(cases) if self.current in cases else 0]
        )

    def show(self, case: Case) -> None:
        """A case that was worked on comes back as it was left, with its undo history."""
        self._put_away()
        self.current = case
        try:
            if case.problem:
                raise InputError(case.problem)
            if case not in self._opened:
                made = [Layer.create(*data) for data in case_data(case, self.overrides)]
                self._opened[case] = [
                    (layer, layer.data.copy() if role(layer) in ("seeds", "truth") else None)
                    for layer in made
                ]
            self._bring_back(case)
            self.viewer.reset_view()
            self.say(case.name + " lacks its image or seeds." * (not (case.image and case.seeds)))
        finally:
            self.changed.emit()

    def run_all(self) -> None:
        """From the files' seeds, with the settings last used in the Segment dock."""
        if not self._cases:
            raise InputError("Choose a data set's folder first.")
        used = [
            notes(layer)["settings"]
            for layer in self.viewer.layers
            if role(layer) == "seeds" and "settings" in notes(layer)
        ]
        study = Study(
            self._cases,
            Recipe(settings_from(used[-1] if used else {}), self.overrides),
            rules=self.rules,
            clicks=self.clicks,
        )

        def job(progress: Progress) -> pd.DataFrame:
            ensure_compiled(study.recipe.settings, progress)
            finished: list[Row] = []

            def done(row: Row) -> None:
                finished.append(row)
                progress(f"{len(finished)} of {len(study.cases)}", len(finished) / len(study.cases))

            progress("Starting", 0.0)
            return study.run(Workers(), done)

        self.runner.cancel()
        self.runner.submit(job, self._scored)

    def close(self) -> None:
        """Work that was put away returns to the viewer, where it can still be saved."""
        super().close()
        for case in [case for case in self._opened if case != self.current]:
            self._bring_back(case)

    def _scored(self, table: pd.DataFrame) -> None:
        self.table = table
        self.changed.emit()
        lines = [f"Failed: {case}: {problem}" for case, problem in problems(table)[:3]]
        lines += [text for text in table["assumptions"].unique()[:3] if text]
        if "iou" in table:
            iou, floor = table["iou"], table[f"{FLOOR}iou"]
            means = f"mean IoU {iou.mean():.3f}, image-blind floor {floor.mean():.3f}"
            lines.insert(0, f"{iou.count()} of {len(table)} scored: {means}.")
        self.say("\n".join(lines))

    def _bring_back(self, case: Case) -> None:
        layers = [layer for layer, _ in self._opened[case]]
        self.viewer.layers.extend(
            layer for layer in layers if layer not in list(self.viewer.layers)
        )
        for seeds in (layer for layer in layers if role(layer) == "seeds"):
            self.viewer.layers.selection.active = seeds

    def _put_away(self) -> None:
        if self.current not in self._opened:
            return
        layers, before = self.viewer.layers, self._opened.pop(self.current)
        own = [layer for layer, _ in before]
        images = {str(layer.unique_id) for layer in own}
        own += [layer for layer in layers if notes(layer).get("image") in images]
        own += [other for layer in own for other in companions(layers, layer)]
        entries = [
            (layer, next((read for old, read in before if old == layer), None))
            for layer in layers
            if layer in own
        ]
        if any(_worked_on(*entry) for entry in entries):
            self._opened[self.current] = entries
        for layer, _ in entries:
            layers.remove(layer)


def _worked_on(layer: Any, as_read: Array | None) -> bool:
    if as_read is not None:
        return not np.array_equal(layer.data, as_read)
    if tracker := edit_tracker_of(layer):
        return bool(tracker.edited(layer.data).any())
    return role(layer) in ("seeds", "kept", "points", "shapes", "result")
