"""What the job adds to the Segment dock: a folder, a survey, and the classifier's use on all."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_egsis.batch.results import Format
from napari_egsis.batch.workers import Row
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import write_model
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.segment.classifying.export import REPORT, Export
from napari_egsis.plugin.segment.classifying.members import members
from napari_egsis.plugin.segment.classifying.survey import Survey
from napari_egsis.plugin.segment.classifying.tutor import Tutor
from napari_egsis.plugin.workspace.course import Course
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.document import Project
from napari_egsis.project.folder import Folder
from napari_egsis.project.teaching import teachers

_NAMED = 5


class Classifying:
    changed = Signal()

    def __init__(
        self, workspace: Workspace, scheduler: Scheduler, surveyor: Runner, writer: Runner
    ) -> None:
        self._workspace, self.writer = workspace, writer
        self.tutor, self.survey = Tutor(), Survey(workspace, surveyor, scheduler)
        self.kind: Format = "ome.zarr"
        self.command = self.news = ""
        self.report: Path | None = None
        writer.failed.connect(self._failed)

    def course(self) -> Course | None:
        present = self._workspace.present
        if present and present.job == "classify":
            return Course.of(self._workspace.project.annotations, present)
        return None

    def save_classifier(self, path: Path) -> None:
        course, classes = self._begin()
        self.writer.submit(
            lambda progress: write_model(path, self._model(course, classes, progress)),
            lambda _: self._tell(f"Saved {path.name}."),
        )

    def apply_to_all(self, output: Path) -> None:
        (course, classes), project = self._begin(), self._workspace.project
        self.command = self.news = ""
        remark = _list_anew(project)
        # With a folder, other images only teach: two plates often share their files' names.
        chosen = [one for one in members(self._workspace) if one.file or not project.folder]
        pages = [page for one in chosen if (page := one.page(self._workspace))]
        export = Export.of(output.absolute(), self.kind, project.folder, pages, course.pages[0])
        self.command, self.report = export.command(), None
        self.writer.submit(
            lambda progress: export.run(self._model(course, classes, progress), progress),
            partial(self._applied, export, remark),
        )
        self._tell("You can paint on meanwhile.")

    def cancel(self) -> None:
        self.writer.cancel()
        self._tell("Cancelled. Apply to the same folder again to go on from there.")

    def _begin(self) -> tuple[Course, tuple[Class, ...]]:
        self._workspace.sync(everything=True)
        if self.writer.busy:
            raise InputError("The classifier is still being applied. Wait, or cancel that.")
        annotations = self._workspace.project.annotations
        if not (taught := teachers(annotations)):
            raise InputError("There is no classifier yet. Paint the objects and the background.")
        return Course.of(annotations, taught[0]), taught[0].classes

    def _model(self, course: Course, classes: tuple[Class, ...], progress: Progress) -> Model:
        if not (model := self.tutor.fit(course, progress)[0]):
            raise InputError("There is no classifier yet. Paint a second class.")
        names = {entry.id: entry.name for entry in completed(classes, model.ids)}
        return replace(model, class_names=tuple(names[label] for label in model.ids))

    def _applied(self, export: Export, remark: str, rows: list[Row]) -> None:
        counts = Counter(row.get("outcome") for row in rows)
        done, self.report = counts["written"] + counts["up to date"], export.output / REPORT
        kept = f" {counts['kept']} that you had changed stayed." * bool(counts["kept"])
        doubtful = sum("warning" in row for row in rows)
        remarks = remark + kept + f" {doubtful} may be wrong." * bool(doubtful)
        noted = sum(bool(row.get("assumptions")) for row in rows)
        remarks += f" Read the report's notes on {noted} of them." * bool(noted)
        self._tell(f"{done} of {len(rows)} results are in '{export.output.name}'.{remarks}")
        failed = [
            f"{row['case']}: {row[entry]}"
            for entry in ("problem", "uncounted", "warning")
            for row in rows
            if row.get(entry)
        ]
        more = [f"The report names {len(failed) - _NAMED} more."] * (len(failed) > _NAMED)
        self._workspace.problems.fail("apply", "\n".join(failed[:_NAMED] + more))

    def _failed(self, text: str) -> None:
        self.command = ""
        self._workspace.problems.fail("apply", text)
        self._tell("")

    def _tell(self, news: str) -> None:
        self.news = news
        self.changed.emit()


def _list_anew(project: Project) -> str:
    """A series may have gained or lost files. Return what that means for the work on it."""
    if not project.folder:
        return ""
    folder, changed = Folder.opened(project.folder.path, project.folder.pattern), []
    for own in project.annotations:
        if not (other := folder.regrouped(own.image)):
            continue
        if own.is_proofread:
            raise InputError(
                f"'{other.name}' now has other files than when you proofread it, so your "
                "corrections would be left out. Put the folder back as it was, or export its "
                "objects, choose 'Remove this image', and correct it anew."
            )
        changed += [f"'{other.name}'"] * own.is_marked
    project.folder = project.folder if folder == project.folder else folder
    said = (
        f" The files of {', '.join(changed)} changed. What you painted there still teaches the "
        "classifier, but is not copied into the results."
    )
    return said * bool(changed)
