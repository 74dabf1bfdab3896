"""Apply a project's workflow to all its images or to others, for the window, `run` and Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_egsis.batch.jobs import Row, Stage
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import write_model
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.formats.endings import ending_of
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.applying import folder as files
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.planning import Planner, Tasks
from napari_egsis.workflows.applying.report import fingerprint_of, write_plate_report
from napari_egsis.workflows.applying.run import write_predictions
from napari_egsis.workflows.applying.sources import (
    input_of,
    listed_anew,
)
from napari_egsis.workflows.applying.table import write_table
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner


@dataclass(frozen=True)
class Outcome:
    """What a run has written for one object set."""

    set_name: str
    folder: Path
    tasks: Tasks
    workers: Workers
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
    options: TableOptions = field(default_factory=TableOptions)

    def on_own_images(self) -> list[Outcome]:
        """Write the results of the project's images and its folder's, with all the user's work."""
        self.project, notes = listed_anew(self.project)
        planner = self._planner()
        plans = {name: planner.own_images(name, own) for name, own in self._folders().items()}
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
        planner, folders = self._planner(), self._folders().items()
        plans = {n: planner.other_images(n, own, inputs, overrides, channels) for n, own in folders}
        return [self._write(name, *plan, [], own_work=False) for name, plan in plans.items()]

    def for_export(self, name: str) -> Outcome:
        """Compute one set for an export. Only the images without an annotation get files."""
        self.project, notes = listed_anew(self.project)
        _, tasks, said = replace(self._planner(), saved=False).own_images(name, self.output)
        rows = write_predictions(tasks, self.workers, self.stage) if tasks else []
        return Outcome(name, self.output, tasks, self.workers, rows, None, None, notes + said)

    def _planner(self) -> Planner:
        return Planner(self.project, self.kind, self.runner, self.progress, self.options.further)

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
        rows = write_predictions(tasks, self.workers, self.stage)
        table = self.table or folder / (files.TABLE if objects else files.REGIONS)
        count = write_table(table, tasks, rows, self.workers, self.stage, self.options)
        title = self.project.folder.path.name if self.project.folder and own_work else folder.name
        write_plate_report(
            folder / files.REPORT, title, tasks, rows, self.stage("Report", len(tasks))
        )
        return Outcome(
            name, folder, tasks, self.workers, rows, None if count is None else table, count, notes
        )


def _file_task_of(task: Task | AnnotatedTask) -> Task | None:
    return task if isinstance(task, Task) else task.file
