"""'Apply to all' in the window. It belongs to the viewer, so it goes on when the dock is closed."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from psygnal import Signal

from napari_egsis.batch.jobs import stages_of
from napari_egsis.batch.resuming import Format
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.classifier_file import write_model
from napari_egsis.plugin.jobs.compiling import ensure_compiled, ensure_table_compiled
from napari_egsis.plugin.jobs.runner import Runner, Scheduler
from napari_egsis.plugin.jobs.weights import require_weights
from napari_egsis.plugin.workspace.members import members
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.document import Snapshot
from napari_egsis.settings import Settings
from napari_egsis.workflows.applying.folder import REPORT
from napari_egsis.workflows.applying.outcome import Outcome, rows_of
from napari_egsis.workflows.applying.project import ProjectRun
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.workflow import classifier_of

_NAMED = 5
_FEWER_CHANNELS = (
    "These tables lack the further channels of the Objects dock. For those, use Export."
)
T = TypeVar("T")


class Applying:
    changed = Signal()

    def __init__(self, workspace: Workspace, scheduler: Scheduler) -> None:
        self._workspace, self.writer = workspace, Runner(scheduler)
        self.kind: Format = "ome.zarr"
        self.news = self._cancelled = ""
        self.report: Path | None = None
        self._output: Path | None = None
        self._unit: str | None = None
        self.writer.failed.connect(self._failed)
        workspace.replaced.connect(self._forget)

    @property
    def command(self) -> str:
        """The command that does the same as the last run, once the project is saved."""
        project = self._workspace.project
        if not (self._output and project.home) or project.unsaved:
            return ""
        words = ["napari-egsis", "run", project.home.path, "-o", self._output]
        words += ["--format", self.kind] * (self.kind != "ome.zarr")
        words += ["--unit", self._unit] if self._unit else []
        return " ".join(
            map(_quote_for_windows if os.name == "nt" else shlex.quote, map(str, words))
        )

    def save_classifier(self, path: Path) -> None:
        project, name = self._begin(), self._workspace.choices.set_name

        def job(progress: Progress) -> None:
            ensure_compiled(Settings(), progress, objects=True)
            write_model(path, classifier_of(project, name, StepRunner(), progress)[1])

        self.start(job, lambda _: self.tell(f"Saved {path.name}."), "Cancelled.")

    def apply_to_all(self, output: Path, table: TableOptions | None = None) -> None:
        """Write all results in the table's unit. Its further channels do not apply."""
        project, table = self.whole_project(), table or TableOptions()
        unused = _FEWER_CHANNELS * any(table.further.values())
        self._unit = table.unit
        self._output, self.report = output.absolute(), None
        self.start(
            partial(_run, project, self._output, self.kind, table.unit),
            partial(self._applied, self._workspace.project, unused),
            "Cancelled. Apply to the same folder again to go on from there.",
        )
        self.tell("You can paint on meanwhile.")

    def whole_project(self) -> Snapshot:
        """The project with all that a shared classifier is applied to, also the open files."""
        workspace, project = self._workspace, self._begin()
        if not workspace.choices.step.shared or project.folder:
            return project
        for member in members(workspace):
            if not member.annotation and (blank := member.work(workspace)):
                workspace.project.add(blank)
        return workspace.project.snapshot()

    def check_idle(self) -> None:
        if self.writer.busy:
            raise InputError("Other files are still being written. Wait for that, or cancel it.")

    def start(
        self, job: Callable[[Progress], T], deliver: Callable[[T], None], cancelled: str
    ) -> None:
        """Write files in the background. `cancelled` is the news if the user stops that."""
        self._cancelled = cancelled
        self._workspace.problems.fail("apply", "")
        self.writer.submit(job, deliver)

    def cancel(self) -> None:
        self.writer.cancel()
        self.tell(self._cancelled)

    def tell(self, news: str) -> None:
        self.news = news
        self.changed.emit()

    def report_failures(self, failed: Sequence[str], more: str) -> None:
        """Show the first few failures. `more` has a place for the number of the others."""
        others = [more.format(len(failed) - _NAMED)] * (len(failed) > _NAMED)
        self._workspace.problems.fail("apply", "\n".join([*failed[:_NAMED], *others]))

    def _begin(self) -> Snapshot:
        self._workspace.sync(everything=True)
        self.check_idle()
        for one in (own.searching for own in self._workspace.project.annotations):
            if one.is_marked or one.classifier:
                require_weights(one.settings, classifier=one.uses_classifier)
        return self._workspace.project.snapshot()

    def _applied(self, project: object, remark: str, outcomes: list[Outcome]) -> None:
        rows, folder = rows_of(outcomes), outcomes[0].folder
        counts = Counter(row.get("outcome") for row in rows if "problem" not in row)
        warned, noted = (sum(bool(r.get(key)) for r in rows) for key in ("warning", "assumptions"))
        done = counts["written"] + counts["up to date"]
        said = [
            f"{done} of {len(rows)} results are in '{folder.name}'.",
            *dict.fromkeys(note for outcome in outcomes for note in outcome.notes),
            f"{counts['kept']} that you had changed stayed." * bool(counts["kept"]),
            f"{warned} may be wrong." * bool(warned),
            f"Read the report's notes on {noted} of them." * bool(noted),
            remark,
        ]
        if project is self._workspace.project:
            self.report = folder / REPORT
            self.tell(" ".join(filter(None, said)))
        failed = [
            f"{row['case']}: {row[entry]}"
            for entry in ("problem", "uncounted", "warning")
            for row in rows
            if row.get(entry)
        ]
        self.report_failures(failed, "The report names {} more.")

    def _failed(self, text: str) -> None:
        self._forget()
        self._workspace.problems.fail("apply", text)

    def _forget(self) -> None:
        self._output = self.report = None
        self._workspace.problems.fail("apply", "")
        self.tell("")


def _run(
    project: Snapshot, output: Path, kind: Format, unit: str | None, progress: Progress
) -> list[Outcome]:
    ensure_compiled(Settings(), progress, objects=True)
    ensure_table_compiled(progress)
    run = ProjectRun(project, output, stages_of(progress), kind, options=TableOptions(unit=unit))
    return replace(run, progress=progress).on_own_images()


def _quote_for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes, which no file's name holds there."""
    return word if re.fullmatch(r"[\w.-]+", word) else f'"{word}"'
