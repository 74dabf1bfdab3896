"""The one function that exports an image or a whole project, for the window, `run` and Python."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn, TypeVar

from napari_egsis.batch.jobs import is_counted, stages_of
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.io.access import check_writable, is_or_holds
from napari_egsis.io.outlines.coco import CocoImage, write_coco_dataset
from napari_egsis.project.document import Snapshot
from napari_egsis.project.storage.files import check_not_an_image
from napari_egsis.workflows.applying.outcome import Outcome
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.applying.project import ProjectRun
from napari_egsis.workflows.applying.table import write_table
from napari_egsis.workflows.caveats import warning
from napari_egsis.workflows.exports.files import write_class_names
from napari_egsis.workflows.exports.filters import MissingColumnError
from napari_egsis.workflows.exports.formats import (
    COCO,
    GEOJSON,
    STL,
    TABLE,
    TRACKS,
    ExportFormat,
    outline_notes,
)
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.names import CLASS_NAMES, named
from napari_egsis.workflows.exports.report import Exported, failures_in, notes_on
from napari_egsis.workflows.exports.selection import Selection, TableOptions
from napari_egsis.workflows.runner import StepRunner

_NO_OPTIONS = TableOptions()
_FAILURES = 5
_T = TypeVar("_T")


@dataclass(frozen=True)
class WholeSet:
    """One object set on all the images of a project, which the export brings up to date."""

    name: str
    runner: StepRunner = field(default_factory=StepRunner)


def export(
    project: Snapshot,
    subject: Measurement | WholeSet | Outcome,
    path: Path,
    kind: ExportFormat,
    options: TableOptions = _NO_OPTIONS,
    progress: Progress = silent,
) -> Exported:
    """Write one image as it is, a whole set, or the results that a run has just written.

    A table or a COCO file holds all images. In the other formats, several images get a file each,
    in the folder that `folder_for` names. An image that fails stops no other.
    """
    check_target(path := path.absolute(), project)
    if isinstance(subject, Measurement):
        if subject.annotation:
            options = options.for_set(project, subject.annotation.set_name)
        return _export_image(subject, path, kind, options, progress)
    if isinstance(subject, Outcome):
        return _SetExport(subject, path, kind, subject.options, progress).write(project)
    with TemporaryDirectory() as folder:
        run = ProjectRun(project, Path(folder), stages_of(progress), "tif", options=options)
        outcome = replace(run, progress=progress, runner=subject.runner).for_export(subject.name)
        return _SetExport(outcome, path, kind, outcome.options, progress).write(project)


def folder_for(path: Path, kind: ExportFormat) -> Path | None:
    """The folder that takes the place of `path` if its format cannot hold all the images."""
    return None if kind in (TABLE, TRACKS, COCO) else path.with_name(kind.stem_of(path))


def check_target(path: Path, project: Snapshot, images: Sequence[Path] = ()) -> None:
    """Refuse a file or a folder that is read-only, or that is or holds a raw image."""
    check_writable(path)
    check_not_an_image(path, project)
    if path.exists() and any(is_or_holds(path, image) for image in images):
        raise InputError(f"{path} holds one of the images. Choose another name.")


def _export_image(
    measurement: Measurement,
    path: Path,
    kind: ExportFormat,
    options: TableOptions,
    progress: Progress,
) -> Exported:
    sources = (one.pixels.path for one in measurement.image.channels)
    check_target(path, Snapshot(), list(filter(None, sources)))
    _check_unit(measurement, kind, options)
    selection = Selection(measurement, options, partial(progress, "Exporting", 0.0), lenient=True)
    selection = selection.unfiltered() if kind.mask == "result" else selection
    if kind != TABLE and selection.filtered_out and not selection.count:
        raise InputError("No object passes the filters, so there is nothing to export.")
    done = Exported(path, noun=measurement.noun, filtered_out=selection.filtered_out)
    done.note(kind.write(path, selection))
    done.count = len(selection.table) if kind == TABLE else selection.count
    if kind == TRACKS:
        done.count, done.noun, done.filtered_out = len(selection.tracks), "track", 0
    if kind.mask == "classes":
        write_class_names(names := _names_beside(path, kind), selection.categories)
        done.note(f"{names.name} names the classes.")
    done.warnings += filter(None, [warning(measurement.caveats()), *measurement.analysis_notes()])
    return done


class _SetExport:
    """Writes the images of a set one after the other, so that only one is in memory."""

    def __init__(
        self,
        outcome: Outcome,
        path: Path,
        kind: ExportFormat,
        options: TableOptions,
        progress: Progress,
    ) -> None:
        self._outcome, self._path, self._kind, self._progress = outcome, path, kind, progress
        self._options = replace(options, filters={}) if kind.mask == "result" else options
        pairs = zip(outcome.tasks, outcome.rows, strict=True)
        self._work = [(task, row) for task, row in pairs if task.has_rows]
        self._folder = folder_for(path, kind) if len(self._work) > 1 else None
        self._done = Exported(self._folder or path, images=0, rows=outcome.rows)
        self._done.warnings += outcome.notes
        self._categories: dict[str, int] = {}
        self._nouns: set[str] = set()

    def write(self, project: Snapshot) -> Exported:
        done, images = self._done, [path for task in self._outcome.tasks for path in task.paths]
        links = filter(Path.is_symlink, (self._target(task) for task, _ in self._work))
        for path in {done.path, *links}:
            check_target(path, project, images)
        if self._kind == TABLE:
            self._write_table()
        elif self._kind == TRACKS:
            self._write_tracks()
        elif self._kind == COCO:
            self._write_coco(project)
        else:
            self._write_files()
        done.noun = self._nouns.pop() if len(self._nouns) == 1 else done.noun
        done.warnings += notes_on(done.rows)
        return done

    def _write_table(self) -> None:
        outcome, done, stage = self._outcome, self._done, stages_of(self._progress)
        tasks, workers = outcome.tasks, outcome.workers
        if (
            count := write_table(done.path, tasks, outcome.rows, workers, stage, self._options)
        ) is None:
            self._refuse()
        rows = [row for _, row in self._work if is_counted(row)]
        done.count, done.images = count, len(rows)
        done.filtered_out = sum(row["filtered out"] for row in rows)
        self._nouns = {row["noun"] for row in rows}

    def _write_tracks(self) -> None:
        own, done, stage = self._outcome, self._done, stages_of(self._progress)
        options = self._options
        if write_table(None, own.tasks, own.rows, own.workers, stage, options, done.path) is None:
            self._refuse()
        rows = [row for _, row in self._work if is_counted(row) and "tracks" in row]
        if not rows:
            raise InputError("There are no tracks. Only the objects of a time-lapse have them.")
        done.count, done.images, done.noun = sum(row["tracks"] for row in rows), len(rows), "track"

    def _write_coco(self, project: Snapshot) -> None:
        """A `file_name` is the image's path from the nearest folder that holds all the images."""
        paths = [task.paths[0].absolute() for task, _ in self._work if task.paths]
        folders = {path.parent for path in paths}
        if (own := project.folder) and any(path.is_relative_to(own.path) for path in paths):
            folders.add(own.path)
        root: Path | None = None
        with suppress(ValueError):  # There are no files, or they lie on several drives.
            root = Path(os.path.commonpath(list(folders)))

        def image(task: Output, selection: Selection) -> CocoImage:
            extent, file = selection.extent, selection.measurement.file
            if task.paths:
                path = task.paths[0].absolute()
                extent = replace(extent, name=(path.relative_to(root) if root else path).as_posix())
            self._done.note(outline_notes(selection, upright=True))
            return CocoImage(
                extent, list(selection.outlines()), task.name, file.series if file else None
            )

        write_coco_dataset(self._path, self._each(image))

    def _write_files(self) -> None:
        kind, folder, ending = self._kind, self._folder, self._kind.ending_of(self._path)
        if any(self._target(task).resolve() == task.output.resolve() for task, _ in self._work):
            raise InputError(f"{self._done.path} holds the run's own results. Choose another name.")
        if folder and folder.is_file():
            raise InputError(
                f"{folder} is a file, and each image needs one in a folder of that name."
            )

        def write(task: Output, selection: Selection) -> str:
            if (said := kind.write(target := self._target(task), selection)) and kind.warns:
                self._done.warnings.append(f"{task.name}: {said}")
            else:
                self._done.note(said)
            return target.name

        others = (
            {path.name: path.stat().st_mtime_ns for path in folder.glob(f"*{ending}")}
            if folder
            else {}
        )
        written = set(self._each(write))
        if kind.mask == "classes":
            names = folder / CLASS_NAMES if folder else _names_beside(self._path, kind)
            write_class_names(names, self._categories)
            self._done.note(f"{names.name} names the classes.")
        if folder and (
            stale := [
                n
                for n, time in others.items()
                if n not in written and (folder / n).stat().st_mtime_ns == time
            ]
        ):
            self._done.warnings.append(
                f"The folder also has earlier files: {named(sorted(stale))}."
            )

    def _target(self, task: Output) -> Path:
        if not self._folder:
            return self._path
        return self._folder / f"{task.name}{self._kind.ending_of(self._path)}"

    def _each(self, work: Callable[[Output, Selection], _T]) -> Iterator[_T]:
        """Yield what `work` gives for each image. Refuse at the end if none could be exported."""
        done, total = self._done, len(self._work)
        for number, (task, row) in enumerate(self._work):
            tick = partial(self._progress, f"Exporting: {number + 1} of {total}", number / total)
            tick()
            if "outcome" not in row:
                continue
            try:
                measurement = task.borrowed().analysed(changed=row["outcome"] == "kept")
                _check_unit(measurement, self._kind, self._options)
                selection = Selection(measurement, self._options, tick, frozenset(task.repeats))
                outcome = work(task, selection)
            except MissingColumnError:
                raise
            except InputError as error:
                row["problem"] = str(error)
                continue
            done.count, done.images = done.count + selection.count, (done.images or 0) + 1
            done.filtered_out += selection.filtered_out
            self._categories |= selection.categories
            self._nouns.add(measurement.noun)
            yield outcome
        if not done.images:
            self._refuse()

    def _refuse(self) -> NoReturn:
        nothing = "There are no objects or regions yet. Segment an image, or import its objects."
        said = failures_in(self._done.rows)[:_FAILURES] or [nothing, *self._done.warnings]
        raise InputError("\n".join(["Nothing was exported.", *said]))


def _names_beside(path: Path, kind: ExportFormat) -> Path:
    return path.with_name(f"{kind.stem_of(path)}_{CLASS_NAMES}")


def _check_unit(measurement: Measurement, kind: ExportFormat, options: TableOptions) -> None:
    if kind in (TABLE, TRACKS, GEOJSON, STL):
        measurement.check_unit(options.unit)
