"""The Data set dock's logic: step through cases, and score them all."""

from functools import partial
from pathlib import Path

import pandas as pd
from napari.components import ViewerModel

from napari_egsis.batch.jobs import Row
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.methods import METHOD_COLUMN
from napari_egsis.evaluation.objects import OBJECT_F1
from napari_egsis.evaluation.study import FLOOR, Study
from napari_egsis.evaluation.summary import has_scores, headline, problems
from napari_egsis.io.cases import Case
from napari_egsis.io.datasets import find_cases, seed_kinds
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.plugin.contributions.cases import case_layers
from napari_egsis.plugin.jobs.compiling import ensure_compiled
from napari_egsis.plugin.jobs.controller import Controller
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.jobs.weights import require_weights
from napari_egsis.plugin.workspace.folders import browse
from napari_egsis.plugin.workspace.session import session_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.scoring.rules import Rules
from napari_egsis.workflows.datasets.recipe import Recipe


class DatasetController(Controller):
    def __init__(self, viewer: ViewerModel, scheduler: Scheduler) -> None:
        super().__init__(viewer, scheduler)
        self.kinds: list[str] = []
        self.kind: str | None = None
        self.current: Case | None = None
        self.table = pd.DataFrame()
        """The scores from the last run."""
        self.worst_first = self.clicks = self.objects = False
        self.overrides, self.rules = Overrides(), Rules()
        self._cases: list[Case] = []
        self._edited: set[str] = set()
        self.session = session_of(viewer, scheduler)
        self.workspace = self.session.workspace
        self.workspace.changed.connect(self._on_project_changed)
        self.runner.failed.connect(partial(self.problems.fail, "run"))
        self.say("Choose a folder that holds images with their seeds and their ground truth.")

    @property
    def busy(self) -> bool:
        return super().busy or self.session.busy

    def open(self, root: Path, kind: str | None = None) -> None:
        cases = find_cases(root, kind)
        self.runner.cancel()
        self._cases, self.kinds, self.table = cases, seed_kinds(root), pd.DataFrame()
        self.kind = kind or self.kinds[0]
        self.changed.emit()
        self.say(
            f"This data set has {len(cases)} case{'s' * (len(cases) != 1)}. Click a case to open "
            "it, or press 'Run all' to score them all."
        )

    def cases(self) -> list[Case]:
        """The cases in the order shown. Those that could not be scored count as the worst."""
        if not self.worst_first or not has_scores(self.table):
            return self._cases
        scores = self.table.set_index("case")[headline(self.table)].fillna(-1)
        return sorted(self._cases, key=lambda case: scores[case.name])

    def has_changes(self, case: Case) -> bool:
        annotation = self._annotation(case)
        return annotation is not None and not self.workspace.project.is_untouched(annotation)

    def step(self, by: int) -> None:
        cases = self.cases()
        if not cases:
            raise InputError("Choose a data set's folder first.")
        index = cases.index(self.current) + by if self.current in cases else 0
        self.show(cases[index % len(cases)])

    def show(self, case: Case) -> None:
        """Open a case in the viewer. It stays in the project once the user has edited it."""
        workspace, self.current = self.workspace, case
        workspace.sync(everything=True)
        try:
            if case.problem or not case.image:
                raise InputError(case.problem or f"{case.name} has no image.")
            if annotation := self._annotation(case):
                workspace.show(annotation)
            else:
                browse(self.session.workspace, case_layers(case, self.overrides))
            self.say(case.name + " has no seeds yet." * (not case.seeds))
        except InputError:
            workspace.show(None)
            self.say(f"{case.name} could not be opened.")
            raise
        finally:
            self.changed.emit()

    def run_all(self) -> None:
        """Score every case from the seeds in its files, with the Segment dock's settings."""
        if not self._cases:
            raise InputError("Choose a data set's folder first.")
        recipe = Recipe(self.workspace.choices.settings, self.overrides, self.objects)
        require_weights(recipe.settings, classifier=recipe.objects)
        study = Study(self._cases, recipe, rules=self.rules, clicks=self.clicks)

        def job(progress: Progress) -> pd.DataFrame:
            ensure_compiled(recipe.settings, progress, objects=recipe.objects)
            finished: list[Row] = []

            def done(row: Row) -> None:
                finished.append(row)
                progress(f"{len(finished)} of {len(study.cases)}", len(finished) / len(study.cases))

            progress("Starting", 0.0)
            return study.run(Workers(), done)

        self.runner.cancel()
        self.runner.submit(job, self._scored)

    def halt(self) -> None:
        self.workspace.changed.disconnect(self._on_project_changed)
        super().halt()

    def _scored(self, table: pd.DataFrame) -> None:
        self.table = table
        self.problems.fail("run", "")
        self.changed.emit()
        lines = [f"{case} could not be scored. {text}" for case, text in problems(table)[:3]]
        lines += [text for text in table["assumptions"].unique()[:3] if text]
        if has_scores(table):
            scores = table[headline(table)]
            means = (
                f"The mean F1 of objects is {scores.mean():.3f}, where a match needs an IoU "
                "above 0.5."
                if OBJECT_F1 in table
                else f"The mean IoU is {scores.mean():.3f}. The baseline, which never looks at the "
                f"image, has {table[f'{FLOOR}iou'].mean():.3f}."
            )
            count, method = f"{scores.count()} of {len(table)}", table[METHOD_COLUMN].iloc[0]
            lines.insert(0, f"{count} cases were scored ({method}). {means}")
        self.say("\n".join(lines))

    def _annotation(self, case: Case) -> Annotation | None:
        for annotation in self.workspace.project.annotations:
            if annotation.case == case.key and case.image:
                path = annotation.image.pixels.path
                if path is None or path.resolve() == case.image.resolve():
                    return annotation
        return None

    def _on_project_changed(self) -> None:
        """Follow the project's present case. Redraw the table only if it would change."""
        project = self.workspace.project
        edited = {a.id for a in project.annotations if not project.is_untouched(a)}
        shown, before = project.present and project.present.case, self.current
        case = next((case for case in self._cases if case.key == shown), None)
        if case and case != before and self._annotation(case) is project.present:
            self.current = case
            self.say(case.name)
        if edited != self._edited or self.current != before:
            self._edited = edited
            self.changed.emit()
