"""Apply a project's workflow to all its images or to others, for the window, `run` and Python."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from napari_egsis.batch.jobs import Stage
from napari_egsis.batch.resuming import Format
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import write_model
from napari_egsis.io.folders.inputs import Input
from napari_egsis.io.formats.endings import ending_of
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.analysis.plan import Analysis
from napari_egsis.workflows.applying import folder as files
from napari_egsis.workflows.applying.annotated import AnnotatedTask
from napari_egsis.workflows.applying.outcome import Outcome, summaries_of
from napari_egsis.workflows.applying.planning import Planner, Tasks
from napari_egsis.workflows.applying.relating import Written
from napari_egsis.workflows.applying.report import fingerprint_of, write_plate_report
from napari_egsis.workflows.applying.run import write_predictions
from napari_egsis.workflows.applying.sources import (
    input_of,
    listed_anew,
)
from napari_egsis.workflows.applying.table import write_tables
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.names import named
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.tiled import TileModel

_OTHER_PLATE = (
    "The project's plate map is of its own plate, so it was not used. Give one for these images."
)


class _Plan(NamedTuple):
    folder: Path
    model: Model | TileModel | None
    tasks: Tasks
    notes: list[str]
    unsegmented: Sequence[Input] = ()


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
    plate_map: PlateMap | None = None
    """A map in place of the project's own, which is never used for other images."""

    def on_own_images(self) -> list[Outcome]:
        """Write the results of the project's images and its folder's, with all the user's work."""
        plans = self._own_plans(self._folders(), saved=True)
        if not any(plan.tasks for plan in plans.values()):
            raise InputError("There is nothing to apply yet. Paint the objects and the background.")
        for name in (one for one, plan in plans.items() if not plan.tasks):
            next(x for x in plans.values() if x.tasks).notes.append(
                f"The set '{name}' has no result yet."
            )
        plate_map = self.plate_map or self.project.definitions.plate_map
        return self._write(
            {n: plan for n, plan in plans.items() if plan.tasks}, plate_map, own_work=True
        )

    def on_other_images(
        self, inputs: Sequence[Input], overrides: Overrides, channels: str = ""
    ) -> list[Outcome]:
        """Run the same steps on other images, with none of the project's marks or edits there."""
        planner, plans = self._planner(), {}
        unused = self.project.definitions.plate_map and not self.plate_map
        for name, folder in self._folders().items():
            model, tasks = planner.other_images(name, folder, inputs, overrides, channels)
            plans[name] = _Plan(folder, model, tasks, [_OTHER_PLATE] * bool(unused))
        return self._write(plans, self.plate_map, own_work=False)

    def for_export(self, name: str) -> Outcome:
        """Compute one set for an export. Only the images without an annotation get files."""
        folders = replace(self, set_name=name)._folders()
        return self._predict(self._own_plans(folders, saved=False), [name])[name]

    def _own_plans(self, folders: dict[str, Path], *, saved: bool) -> dict[str, _Plan]:
        self.project, notes = listed_anew(self.project)
        planner, plans = replace(self._planner(), saved=saved), {}
        planner.update_inputs(folders)
        self.project = planner.project
        for name, folder in folders.items():
            model, tasks, said = planner.own_images(name, folder)
            done = {task.name for task in tasks}
            offered = self.project.folder.inputs if self.project.folder else ()
            others = [one for one in offered if one.name not in done]
            plans[name] = _Plan(folder, model, tasks, notes + said, others)
        return plans

    def _predict(self, plans: dict[str, _Plan], wanted: Collection[str]) -> dict[str, Outcome]:
        """Write each set's labels after those that it reads, and prepare the `wanted` tables."""
        project, written, done, outcomes = self.project, Written(self.project), {}, {}
        analysis = Analysis.of(project, plans, self.progress)
        for name in (one for one in project.definitions.in_order(plans) if one in plans):
            tasks = [written.with_inputs(name, task) for task in plans[name].tasks]
            done[name] = tasks, write_predictions(tasks, self.workers, self.stage) if tasks else []
            written.add(name, *done[name])
        for name in wanted:
            (tasks, rows), plan = done[name], plans[name]
            if analysis.covers(name):
                tasks = [
                    written.with_relatives(name, *one, analysis)
                    for one in zip(tasks, rows, strict=True)
                ]
            options, notes = self.options.for_set(project, name), plan.notes + analysis.notes(name)
            outcomes[name] = Outcome(
                name,
                plan.folder,
                tasks,
                self.workers,
                rows,
                None,
                None,
                notes,
                options,
                plan.unsegmented,
            )
        return outcomes

    def _planner(self) -> Planner:
        return Planner(self.project, self.kind, self.runner, self.progress, self.options.further)

    def _folders(self) -> dict[str, Path]:
        """The folder of each set. A chosen set needs its relatives, which get subfolders too."""
        definitions, output, chosen = (
            self.project.definitions,
            self.output.absolute(),
            self.set_name,
        )
        if ending_of(output):
            raise InputError(
                f"The output is a folder, and {output.name} is the name of one result."
            )
        used = [name for name in definitions.sets if self.project.in_set(name)]
        if chosen is not None:
            if chosen not in definitions.sets:
                raise InputError(
                    f"The project has no set '{chosen}', only {named(definitions.sets)}."
                )
            used = [chosen, *(x for x in definitions.family(chosen) if x in used and x != chosen)]
        elif self.table and len(used) > 1:
            raise InputError(f"A table holds one set. Choose one of {named(used)} with --set.")
        return {name: output if name == used[0] else output / name for name in used}

    def _write(
        self, plans: dict[str, _Plan], plate_map: PlateMap | None, *, own_work: bool
    ) -> list[Outcome]:
        for name, plan in plans.items():
            self._prepare(plan, self.project.in_set(name) if own_work else [])
        folder, outcomes = self.project.folder, []
        wanted = [name for name in plans if self.set_name in (None, name)]
        for one in self._predict(plans, wanted).values():
            objects = any(task.objects for task in one.tasks)
            table = self.table or one.folder / (files.TABLE if objects else files.REGIONS)
            count = write_tables(table, one.tasks, one.rows, self.workers, self.stage, one.options)
            one = replace(one, table=None if count is None else table, count=count)
            if summaries := summaries_of(one, self.project, plate_map, self.progress):
                summaries.write(one.folder / files.SUMMARIES)
                one = replace(one, notes=one.notes + summaries.notes)
            title = folder.path.name if folder and own_work else one.folder.name
            done = self.stage("Report", len(one.tasks))
            write_plate_report(
                one.folder / files.REPORT, title, one.tasks, one.rows, done, summaries
            )
            outcomes.append(one)
        return outcomes

    def _prepare(self, plan: _Plan, work: list[Annotation]) -> None:
        """Clear a set's folder of the last run's tables, and write its strokes and classifier."""
        folder, tasks = plan.folder, plan.tasks
        objects = any(task.objects for task in tasks)
        files.make_room_for_run(
            folder, fingerprint_of(tasks), {x.id for x in work}, objects=objects
        )
        painted: dict[str, list[Annotation]] = {}
        seeded = {t.image: t.name for t in map(_file_task_of, tasks) if t and t.seeds}
        for one in (one.searching for one in work if not one.image.only_trains):
            if one.seeds and (file := input_of(one, self.project.folder)) in seeded:
                painted.setdefault(seeded[file], []).append(one)
        files.write_strokes(folder, painted)
        if isinstance(plan.model, Model):
            write_model(folder / files.CLASSIFIER, plan.model)


def _file_task_of(task: Task | AnnotatedTask) -> Task | None:
    return task if isinstance(task, Task) else task.file
