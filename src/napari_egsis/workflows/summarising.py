"""Summarise one object set over a whole project, for the Summary dock and Python."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from napari_egsis.batch.jobs import stages_of
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.measuring.summaries import Summaries
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.applying.outcome import summaries_of
from napari_egsis.workflows.applying.project import ProjectRun
from napari_egsis.workflows.applying.table import write_tables
from napari_egsis.workflows.exports.report import notes_on
from napari_egsis.workflows.exports.selection import TableOptions
from napari_egsis.workflows.runner import StepRunner


def summarise_set(
    project: Snapshot, set_name: str, runner: StepRunner, options: TableOptions, progress: Progress
) -> Summaries:
    """The summaries that 'Apply to all' writes. The notes say all that was left out or assumed."""
    with TemporaryDirectory() as folder:
        stage, table = stages_of(progress), Path(folder, "table.csv")
        run = ProjectRun(
            project, Path(folder), stage, "tif", progress=progress, runner=runner, options=options
        )
        done = run.for_export(set_name)
        if (
            write_tables(table, done.tasks, done.rows, done.workers, stage, done.options)
            is not None
        ):
            done = replace(done, table=table)
        summaries = summaries_of(done, run.project, project.definitions.plate_map, progress)
    if not summaries:
        raise InputError("There are no objects or regions yet. Segment an image first.")
    return replace(summaries, notes=[*summaries.notes, *done.notes, *notes_on(done.rows)])
