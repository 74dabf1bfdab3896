"""Keep the classes that examples and thresholds give up to date on the present image."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from psygnal import Signal

from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.jobs.compiling import ensure_table_compiled
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.analysis.analyser import Analyser


class Classifying:
    changed = Signal()

    def __init__(self, workspace: Workspace, analyser: Analyser, scheduler: Scheduler) -> None:
        self._workspace, self._analyser, self.runner = workspace, analyser, Runner(scheduler)
        self.classes = pd.DataFrame()
        """The `class` of the present objects by id, and perhaps its `probability`."""
        self.remark = ""
        """Why the objects are not classified."""
        self._shown: dict[int, int] = {}
        self._asked: tuple[Any, ...] = ()
        self.runner.failed.connect(self._failed)
        workspace.changed.connect(self._follow)

    def _follow(self) -> None:
        present, project = self._workspace.present, self._workspace.project
        wanted = present and present.objects and project.definitions.of(present.set_name).classifies
        snapshot = project.snapshot() if wanted else None
        asked = (
            (present.id, present.objects.labels, snapshot.annotations, snapshot.definitions)
            if present and snapshot
            else ()
        )
        if asked != self._asked:
            other, self._asked = asked[:1] != self._asked[:1], asked
            self.runner.cancel()
            if other:
                self.classes, self._shown, self.remark = pd.DataFrame(), {}, ""
                self.changed.emit()
            if present and snapshot:
                self.runner.submit(partial(self._classify, present, snapshot), self._take)
        self._show()

    def _classify(
        self, annotation: Annotation, project: Snapshot, progress: Progress
    ) -> tuple[pd.DataFrame, dict[int, int], str]:
        ensure_table_compiled(progress)
        family, name = self._analyser.family(annotation, project, progress), annotation.set_name
        classes = family.classes(name)
        ids = {text: label for label, text in family.analysis.class_names.items()}
        return (
            classes,
            classes["class"].map(ids).dropna().astype(int).to_dict(),
            " ".join(family.analysis.notes(name)),
        )

    def _take(self, found: tuple[pd.DataFrame, dict[int, int], str]) -> None:
        self.classes, self._shown, self.remark = found
        self._workspace.problems.fail("phenotypes", "")
        self._show()
        self.changed.emit()

    def _failed(self, text: str) -> None:
        self._take((pd.DataFrame(), {}, ""))
        self._workspace.problems.fail("phenotypes", text)

    def _show(self) -> None:
        """A run's answer and an undo bring older phenotypes back, so this is called often."""
        present = self._workspace.present
        if present and present.objects.phenotypes != self._shown:
            objects = replace(present.objects, phenotypes=self._shown)
            self._workspace.set_result(present.with_result(present.result, objects))
