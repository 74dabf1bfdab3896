"""Apply a project's workflow to all its images or to others, for the window, `run` and Python."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_egsis.batch.jobs import Row, Stage, noting_failure
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import write_model
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.formats.endings import ending_of
from napari_egsis.io.source.image import lazily
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.classes import class_ids
from napari_egsis.project.edits.setup import with_window
from napari_egsis.workflows.applying import folder as files
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.corrections import Corrections
from napari_egsis.workflows.applying.report import fingerprint_of, write_plate_report
from napari_egsis.workflows.applying.run import check_output, plan, write_predictions
from napari_egsis.workflows.applying.sources import (
    input_of,
    is_as_filed,
    listed_anew,
    overrides_for,
)
from napari_egsis.workflows.applying.table import write_table
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.project_table import named, training_only, unique_name
from napari_egsis.workflows.exports.repeats import repeats
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.classifying import ClassifierStep
from napari_egsis.workflows.workflow import blank_annotation, classifier_of, lead_of, read_image

Tasks = list[Task | AnnotatedTask]
_UNSAFE = r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$'
"""What a layer's name may have, and a file's may not."""


@dataclass(frozen=True)
class Outcome:
    """What a run has written for one object set."""

    set_name: str
    folder: Path
    rows: list[Row]
    table: Path | None
    count: int | None
    """The number of rows in the table, if there is one."""
    notes: list[str]


@dataclass
class ProjectRun:
    project: Snapshot
    output: Path
    stage: Stage
    kind: Format = "ome.zarr"
    workers: Workers = field(default_factory=Workers)
    set_name: str | None = None
    """The one set to write into `output`. By default, each set after the first gets a subfolder."""
    table: Path | None = None
    progress: Progress = silent
    runner: StepRunner = field(default_factory=StepRunner)

    def on_own_images(self) -> list[Outcome]:
        """Write the results of the project's images and its folder's, with all the user's work."""
        self.project, notes = listed_anew(self.project)
        plans = {name: self._plan(name, folder) for name, folder in self._folders().items()}
        if not any(tasks for _, tasks, _ in plans.values()):
            raise InputError("There is nothing to apply yet. Paint the objects and the background.")
        return [
            self._write(name, model, tasks, notes + said)
            for name, (model, tasks, said) in plans.items()
            if tasks
        ]

    def on_other_images(
        self, inputs: Sequence[Input], overrides: Overrides, channels: str = ""
    ) -> list[Outcome]:
        """Run the same steps on other images, with none of the project's marks or edits there."""
        plans: list[tuple[str, Model | None, Tasks]] = []
        for name, folder in self._folders().items():
            lead = lead_of(self.project, name)
            check_output(folder, inputs)
            if lead and not issubclass(lead.step, ClassifierStep):
                plans.append(
                    (name, None, [self._blank_task(x, lead, folder, overrides) for x in inputs])
                )
                continue
            lead, model = classifier_of(self.project, name, self.runner, self.progress)
            own = overrides if overrides != Overrides() else self._usual_overrides(lead)
            options: dict[str, Any] = {"objects": lead.wants_objects, "channels": channels}
            plans.append((name, model, [*plan(model, inputs, folder, self.kind, own, **options)]))
        return [self._write(*one, [], own_work=False) for one in plans]

    def _folders(self) -> dict[str, Path]:
        sets, output = self.project.definitions.sets, self.output.absolute()
        if ending_of(output):
            raise InputError(
                f"The output is a folder, and {output.name} is the name of one result."
            )
        if self.set_name is not None:
            if self.set_name not in sets:
                raise InputError(f"The project has no set '{self.set_name}', only {named(sets)}.")
            return {self.set_name: output}
        used = [name for name in sets if self.project.in_set(name)]
        if self.table and len(used) > 1:
            raise InputError(f"A table holds one set. Choose one of {named(used)} with --set.")
        return {name: output if name == used[0] else output / name for name in used}

    def _plan(self, name: str, folder: Path) -> tuple[Model | None, Tasks, list[str]]:
        """A set's classifier, a task for each of its images, and what to say of those left out."""
        project, lead, model = self.project, lead_of(self.project, name), None
        if lead and issubclass(lead.step, ClassifierStep):
            model = classifier_of(project, name, self.runner, self.progress)[1]
            if lead.wants_objects and model.ids[0] != BACKGROUND:
                raise InputError("Objects need a background around them. Paint some of that.")
        work, unfiled, left_out = self._work_by_file(name, lead)
        check_output(folder, list(work))
        names, tasks = Counter[str](), Tasks()
        usual = self._usual_overrides(lead) if lead and model else Overrides()
        for file, own in work.items():
            task = None
            if lead and model:
                task = self._file_task(file, own, lead, model, usual, folder)
            if task and (len(own) != 1 or own[0].is_region):
                tasks.append(task)
            elif own:
                unfiled += own[1:]
                tasks.append(self._own_task(self._name_of(file, own), own[0], folder, task))
            elif lead:
                tasks.append(self._blank_task(file, lead, folder))
        names.update(task.name.casefold() for task in tasks)
        readable = (self._name_of(file, own) for file, own in work.items() if not file.problem)
        if twice := next((title for title in readable if names[title.casefold()] > 1), None):
            raise InputError(f"Two images are called '{twice}', as their results would be.")
        for one in unfiled:
            title = unique_name(re.sub(_UNSAFE, "_", one.image.name), names)
            tasks.append(self._own_task(title, one, folder))
        return model, _without_repeats(tasks), left_out

    def _name_of(self, file: Input, own: list[Annotation]) -> str:
        """A result is named after its file, unless the user has renamed an image of no folder."""
        folder, given = self.project.folder, own[0].image.name if own else file.name
        if given in (file.name, file.path.stem) or (folder and folder.input_of(own[0].image)):
            return file.name
        return re.sub(_UNSAFE, "_", given)

    def _work_by_file(
        self, name: str, lead: Annotation | None
    ) -> tuple[dict[Input, list[Annotation]], list[Annotation], list[str]]:
        """The annotations of each file, those without a file, and a note on the images left out."""
        listed, unfiled, blank = self.project.folder, [], []
        work: dict[Input, list[Annotation]] = {one: [] for one in listed.inputs} if listed else {}
        for one in self.project.in_set(name):
            shares, file = one.searching.step.shared, input_of(one, listed)
            if one.image.only_trains or (listed and listed.regrouped(one.image)):
                continue
            if not (shares or one.objects or one.searching.is_marked or one.result.labels):
                blank += [one.image.name] * (file not in work)
            elif not file:
                unfiled.append(one)
            elif shares or one.objects or not (lead and file in work):
                work.setdefault(file, []).append(one)
        blank += [file.name for file, own in work.items() if not (own or lead)]
        unused = f"Left out of '{name}', for lack of marks or a classifier: {named(blank)}."
        return work, unfiled, training_only(self.project, name) + [unused] * bool(blank)

    def _file_task(
        self,
        file: Input,
        own: list[Annotation],
        lead: Annotation,
        model: Model,
        usual: Overrides,
        folder: Path,
    ) -> Task | None:
        """The classifier's task for a file, unless its annotations are not what that can give."""
        own = [one.searching for one in own]
        if not all(one.step.shared and is_as_filed(one) for one in own):
            return None
        if coarse := next((one for one in own if one.grid.level and one.is_proofread), None):
            raise InputError(
                f"The objects of '{coarse.image.name}' were proofread on a coarser level, and the "
                "results are at full resolution. Export them, and start anew on level 0."
            )
        names = self.project.class_names(set[int]().union(*map(class_ids, own)))
        finest = [one for one in own if not one.grid.level]
        name = self._name_of(file, own)
        return Task(
            name,
            folder / f"{name}.{self.kind}",
            lead.wants_objects,
            file,
            model,
            overrides_for(file, own[-1]) if own else usual,
            folder / files.STROKES / f"{name}.tif" if any(x.seeds for x in own) else None,
            Corrections.of(finest, names) if finest and lead.wants_objects else None,
        )

    def _own_task(
        self, name: str, annotation: Annotation, folder: Path, file: Task | None = None
    ) -> AnnotatedTask:
        """Bring an annotation up to date. A shared model does all of its image."""
        row: Row = {}
        with noting_failure(row):
            if annotation.is_region and annotation.searching.step.shared:
                whole = annotation.image.whole(0, annotation.grid.channel_axis)
                check_size(
                    "This image is not as one whole file holds it, and", math.prod(whole.shape)
                )
                annotation = with_window(annotation, whole)
            self.progress(f"Updating '{name}'", 0.0)
            annotation = self.runner.updated(annotation, self.project, self.progress)
        own = annotation.searching
        objects = (
            own.wants_objects if own.step.shared else bool(own.objects or own.result.has_objects)
        )
        file = file and replace(file, corrections=None)
        path, shown = folder / f"{name}.{self.kind}", own if own.step.shared else annotation
        return AnnotatedTask(name, path, objects, shown, self.project, file, row.get("problem", ""))

    def _blank_task(
        self, file: Input, lead: Annotation, folder: Path, overrides: Overrides | None = None
    ) -> AnnotatedTask:
        """The task for an image without work, in a step that has no tiled form."""
        try:
            with lazily():
                return self._own_task(
                    file.name, blank_annotation(read_image(file, overrides), lead), folder
                )
        except InputError as error:
            path = folder / f"{file.name}.{self.kind}"
            return AnnotatedTask(
                file.name, path, lead.wants_objects, lead, self.project, None, str(error)
            )

    def _usual_overrides(self, lead: Annotation) -> Overrides:
        """Images that were never opened are taken with the axes of the first painted one."""
        if not (lead.seeds and (file := input_of(lead, self.project.folder))):
            return Overrides()
        return Overrides(axes=overrides_for(file, lead).axes)

    def _write(
        self,
        name: str,
        model: Model | None,
        tasks: Tasks,
        notes: list[str],
        *,
        own_work: bool = True,
    ) -> Outcome:
        folder, objects = tasks[0].output.parent, any(task.objects for task in tasks)
        work = self.project.in_set(name) if own_work else []
        files.make_room_for_run(
            folder, fingerprint_of(tasks), {x.id for x in work}, objects=objects
        )
        painted: dict[str, list[Annotation]] = {}
        seeded = {t.image: t.name for t in map(_file_task_of, tasks) if t and t.seeds}
        for one in (one.searching for one in work if not one.image.only_trains):
            if one.seeds and (file := input_of(one, self.project.folder)) in seeded:
                painted.setdefault(seeded[file], []).append(one)
        files.write_strokes(folder, painted)
        if model:
            write_model(folder / files.CLASSIFIER, model)
        rows, table = (
            write_predictions(tasks, self.workers, self.stage),
            self.table or folder / files.TABLE,
        )
        count = write_table(table, tasks, rows, self.workers, self.stage) if objects else None
        title = self.project.folder.path.name if self.project.folder and own_work else folder.name
        write_plate_report(
            folder / files.REPORT, title, tasks, rows, self.stage("Report", len(tasks))
        )
        return Outcome(name, folder, rows, None if count is None else table, count, notes)


def _file_task_of(task: Task | AnnotatedTask) -> Task | None:
    return task if isinstance(task, Task) else task.file


def _without_repeats(tasks: Tasks) -> Tasks:
    """Overlapping regions of one image give each of their objects to the table once."""
    own = [
        t for t in tasks if isinstance(t, AnnotatedTask) and t.objects and not (t.file or t.problem)
    ]
    twice = dict(zip(map(id, own), repeats([task.measurement for task in own]), strict=True))
    return [
        replace(t, repeats=twice[id(t)]) if isinstance(t, AnnotatedTask) and id(t) in twice else t
        for t in tasks
    ]
