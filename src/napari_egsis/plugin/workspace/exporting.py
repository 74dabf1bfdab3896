"""Exports in the window. They belong to the viewer, so they go on when a dock is closed."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.measuring.columns import PIXEL, unit_name
from napari_egsis.measuring.units import can_convert
from napari_egsis.plugin.jobs.compiling import ensure_compiled, ensure_table_compiled
from napari_egsis.plugin.workspace.applying import Applying
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.settings import Settings
from napari_egsis.workflows.analysis.analyser import Analyser
from napari_egsis.workflows.exporting import WholeSet, export
from napari_egsis.workflows.exports.contents import has_content
from napari_egsis.workflows.exports.formats import TABLE, ExportFormat, format_for
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.report import Exported, failures_in
from napari_egsis.workflows.exports.selection import TableOptions

_CANCELLED = "The export was cancelled. No file was left half written."


class Table(Protocol):
    """The Objects dock, whose choices every export follows while it is open."""

    def options(self, annotations: Sequence[Annotation]) -> TableOptions:
        """The filters, the unit, and the further channels of these annotations."""

    def layer_name(self) -> str:
        """The name of the Labels layer that is measured, if it is not the project's own."""

    def needed(self) -> Measurement:
        """The measurement of what the table shows, as it is at this moment."""


class Exporting:
    """It shares the writer, the news and the errors of `Applying`."""

    def __init__(self, workspace: Workspace, applying: Applying, analyser: Analyser) -> None:
        self._workspace, self._applying, self._analyser = workspace, applying, analyser
        self.table: Table | None = None
        self.kind = TABLE
        """The format of the last export, which the next one starts with."""
        workspace.replaced.connect(lambda: setattr(self, "kind", TABLE))

    def image(self, path: Path, kind: ExportFormat | None = None) -> None:
        """Export the present image's objects or regions, as the window shows them."""
        self._workspace.sync(everything=True)
        present, project = self._workspace.present, self._workspace.project.snapshot()
        if not (present and (has_content(present) or present.done or present.result.labels)):
            raise InputError("This image has no objects or regions yet, so nothing was exported.")
        options = self._options([present])
        measurement = self._analyser.measurement(
            present, project, options.further.get(present.id, ())
        )
        self._start(project, measurement, path, kind, _for_one(options, measurement))

    def layer(self, path: Path, kind: ExportFormat | None = None) -> None:
        """Export the Labels layer that the Objects dock measures."""
        if not (self.table and self.table.layer_name()):
            raise InputError("Choose a Labels layer in the Objects dock first.")
        measurement, project = self.table.needed(), self._workspace.project.snapshot()
        self._start(project, measurement, path, kind, _for_one(self._options([]), measurement))

    def project(self, path: Path, kind: ExportFormat | None = None) -> None:
        """Bring the present set up to date on all images, and export it."""
        project, name = self._applying.whole_project(), self._workspace.choices.set_name
        self._start(project, WholeSet(name), path, kind, self._options(project.in_set(name)))

    def apply_to_all(self, output: Path) -> None:
        self._applying.apply_to_all(output, self._options(self._workspace.project.annotations))

    def _options(self, annotations: Sequence[Annotation]) -> TableOptions:
        return self.table.options(annotations) if self.table else TableOptions()

    def _start(
        self,
        project: Snapshot,
        subject: Measurement | WholeSet,
        path: Path,
        kind: ExportFormat | None,
        options: TableOptions,
    ) -> None:
        self._applying.check_idle()
        self.kind = chosen = kind or format_for(path)
        own = project.in_set(subject.name) if isinstance(subject, WholeSet) else []
        computes = any(one.is_marked or one.searching.step.shared for one in own)

        def job(progress: Progress) -> Exported:
            if computes:
                ensure_compiled(Settings(), progress, objects=True)
            ensure_table_compiled(progress)
            return export(project, subject, path, chosen, options, progress)

        self._applying.start(job, self._exported, _CANCELLED)
        self._applying.tell(f"Exporting to {path.name}…")

    def _exported(self, done: Exported) -> None:
        self._applying.tell(" ".join([done.summary, *done.warnings, *done.notes]))
        self._applying.report_failures(failures_in(done.rows), "{} more images failed.")


def _for_one(options: TableOptions, measurement: Measurement) -> TableOptions:
    """As in the table, an image without a pixel size stays in pixels whatever unit is chosen."""
    usable = can_convert(unit_name(measurement.geometry), options.unit or PIXEL)
    return options if usable else replace(options, unit=None)
