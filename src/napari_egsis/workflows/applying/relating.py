"""Tie together the tasks that several sets have for one image."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from napari_egsis.batch.jobs import Row
from napari_egsis.project.document import Snapshot
from napari_egsis.project.options import ANY_CLASS
from napari_egsis.workflows.analysis.plan import Analysis
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.inputs import InputFile
from napari_egsis.workflows.applying.output import Output, Relatives
from napari_egsis.workflows.applying.planning import Tasks
from napari_egsis.workflows.applying.sources import input_of
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.contents import without_background
from napari_egsis.workflows.inputs import lacking
from napari_egsis.workflows.set_labels import SetLabels

_Done = tuple[Task | AnnotatedTask, Row]


class Written:
    """The results that a run has written so far, by set and image."""

    def __init__(self, project: Snapshot) -> None:
        self._project = project
        self._done: dict[tuple[str, Hashable], list[_Done]] = defaultdict(list)

    def add(self, name: str, tasks: Tasks, rows: Sequence[Row]) -> None:
        if len(self._project.definitions.family(name)) > 1:
            for task, row in zip(tasks, rows, strict=True):
                if "problem" not in row and task.has_rows:
                    self._done[name, self._image_of(task)].append((task, row))

    def with_inputs(self, name: str, task: Task | AnnotatedTask) -> Task | AnnotatedTask:
        """A task on a file, with the results that it reads. An annotation has read its own."""
        options = self._project.definitions.of(name)
        if not isinstance(task, Task) or not task.objects:
            return task
        if task.keeps_ids:
            wanted = dict.fromkeys(options.sources, ANY_CLASS)
        else:
            wanted = {} if options.inside is None else {options.parent: options.inside}
        inputs = {one: self._input(task, name, one, label) for one, label in wanted.items()}
        parent = self._beside(task, options.parent) if task.keeps_ids else None
        return replace(task, inputs=inputs, inherited=parent[0].predecessors() if parent else None)

    def with_relatives(
        self, name: str, task: Task | AnnotatedTask, row: Row, analysis: Analysis
    ) -> Task | AnnotatedTask:
        """A task whose table is analysed together with the image's other sets."""
        others: dict[str, Output] = {}
        changed = {name} if row.get("outcome") == "kept" else set()
        for one in (x for x in self._project.definitions.family(name) if x != name):
            if found := self._beside(task, one):
                others[one] = found[0]
                changed |= {one} if found[1]["outcome"] == "kept" else set()
            elif "problem" not in row and one in analysis.neighbours(name):
                said = f"It has no single result in the set '{one}', so those columns are empty."
                row["assumptions"] = f"{row.get('assumptions', '')}\n{said}".strip()
        return replace(task, relatives=Relatives(analysis, name, others, frozenset(changed)))

    def _input(self, task: Task, name: str, source: str, class_id: int) -> SetLabels | InputFile:
        other, missing = self._beside(task, source), lacking(name, source)
        if not other:
            return InputFile(None, missing)
        if isinstance(own := other[0], AnnotatedTask):
            return SetLabels.of(own.annotation, self._project, class_id).packed()
        if own.objects:
            names = self._project.class_names([class_id])
            return InputFile(own.output, missing, class_name=names[class_id] if class_id else "")
        ids = (n for n in without_background(own.classes) if class_id in (ANY_CLASS, n))
        return InputFile(own.output, missing, region_ids=tuple(ids))

    def _beside(self, task: Task | AnnotatedTask, name: str) -> _Done | None:
        """Another set's result on the same image or, if it has several, on the same region."""
        found = self._done.get((name, self._image_of(task)), [])
        if len(found) > 1:
            found = [one for one in found if _region_of(one[0]) == _region_of(task)]
        return found[0] if len(found) == 1 else None

    def _image_of(self, task: Task | AnnotatedTask) -> Hashable:
        if isinstance(task, Task):
            return task.image
        if task.file:
            return task.file.image
        return input_of(task.annotation, self._project.folder) or task.annotation.image


def _region_of(task: Task | AnnotatedTask) -> Hashable:
    return task.annotation.place[1] if isinstance(task, AnnotatedTask) else None
