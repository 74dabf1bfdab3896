"""One table of the objects or regions in all the results of a run."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from napari_egsis.batch.jobs import Row, Stage, is_counted, noting_failure
from napari_egsis.batch.locking import locked
from napari_egsis.batch.workers import Workers
from napari_egsis.io.access import PARTIAL, discard, writing_into
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.columns import PIXEL
from napari_egsis.measuring.conditions import Filters
from napari_egsis.measuring.track_files import is_table_of_tracks, tracks_beside
from napari_egsis.measuring.tracks import FRAME, NOT_LINKED, chosen_tracks, has_tracks
from napari_egsis.measuring.units import IN_PIXELS, can_convert, length_of, shared_unit
from napari_egsis.workflows.applying.output import Output
from napari_egsis.workflows.applying.run import run_stage
from napari_egsis.workflows.exports.filters import MissingColumnError, checked_passing
from napari_egsis.workflows.exports.measurement import row_noun
from napari_egsis.workflows.exports.repeats import is_repeat
from napari_egsis.workflows.exports.selection import TableOptions


class _Part(NamedTuple):
    """One image's share of the table."""

    task: Output
    row: Row
    path: Path

    def note(self, text: str) -> None:
        _note(self.row, text)


def _note(row: Row, text: str) -> None:
    row["assumptions"] = f"{row.get('assumptions', '')}\n{text}".strip()


def write_tables(
    path: Path,
    tasks: Sequence[Output],
    rows: Sequence[Row],
    workers: Workers,
    stage: Stage,
    options: TableOptions | None = None,
) -> int | None:
    """As `write_table`, with the table of any tracks beside it, in place of an earlier one."""
    tracks, replaces = tracks_beside(path), path.exists()
    free = not tracks.exists() or is_table_of_tracks(tracks)
    count = write_table(path, tasks, rows, workers, stage, options, tracks if free else None)
    timed = [row for row in rows if is_counted(row) and row.get("noun") == "detection"]
    if count is not None and free and replaces and not timed:
        discard(tracks)
    for row in () if free else timed:
        _note(row, f"Its tracks were not written, since another file is named {tracks.name}.")
    return count


def write_table(
    path: Path | None,
    tasks: Sequence[Output],
    rows: Sequence[Row],
    workers: Workers,
    stage: Stage,
    options: TableOptions | None = None,
    tracks: Path | None = None,
) -> int | None:
    """Write the table and return its number of objects. None if no image has a result.

    `rows` are what the tasks' run gave. An image that cannot be measured gets a `problem` there.
    One whose objects would count twice is `uncounted`, and that entry says why. If there are
    time-lapses, their table of tracks goes to `tracks`.
    """
    options = options or TableOptions()
    if not any(task.has_rows for task in tasks):
        return None
    folder = tasks[0].output.with_name(f".{uuid4().hex}{PARTIAL}")
    parts = [
        _Part(task, row, folder / f"{number}.csv")
        for number, (task, row) in enumerate(zip(tasks, rows, strict=True))
        if task.has_rows
    ]

    def measure(title: str, chosen: list[_Part], unit: str | None) -> None:
        write = partial(_write_part, unit=unit, filters=options.filters, tracks=bool(tracks))
        jobs = [partial(write, part.task, part.path) for part in chosen]
        for part, answer in zip(chosen, run_stage(workers, stage, title, jobs), strict=True):
            if "no column" in answer:
                raise MissingColumnError(answer["no column"])
            part.row.update(answer)

    with locked([task.output for task in tasks]):
        try:
            measure("Measuring", _counted(parts), options.wanted_unit)
            _leave_out_repeats(_counted(parts))
            filled = [part for part in _counted(parts) if "unit" in part.row]
            unit = options.wanted_unit or shared_unit([part.row["unit"] for part in filled])
            measure("Converting", _to_convert(filled, unit), unit)
            if not (written := _counted(parts)) or (filled and not _counted(filled)):
                return None
            _note_other_channels(_counted(filled))
            tracked = [part for part in written if tracks and "tracks" in part.row]
            _note_on_tracks(tracked)
            timed = [_tracks_part(part.path) for part in tracked]
            for target, files in ((path, [part.path for part in written]), (tracks, timed)):
                if target and files:
                    with writing_into(target):
                        join_csv(target, files)
        finally:
            discard(folder)
    return sum(part.row["objects"] for part in written)


def _write_part(
    task: Output, path: Path, *, unit: str | None, filters: Filters, tracks: bool
) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        image = (task := task.borrowed()).open()
        table, row["extent"], strays = task.analysed_table(image, unit)
        own, row["strays"] = ~is_repeat(table, task.repeats), len(strays)
        try:
            passed = own & checked_passing(table, filters, task.name)
        except MissingColumnError as error:
            return row | {"no column": str(error)}
        write_csv(path, table[passed])
        row |= {"objects": int(passed.sum()), "filtered out": int((own & ~passed).sum())}
        row["noun"] = row_noun(regions=not task.objects, timed="frame" in table)
        if tracks and has_tracks(table):
            found = chosen_tracks(table, passed if filters or task.repeats else None, strays)
            write_csv(_tracks_part(path), found)
            row |= {"tracks": len(found), "divisions": int(found["divides"].sum())}
            row["time units"] = set(found["time_unit"])
            row["ids hop"] = NOT_LINKED in set(found.get("warning", ()))
        row["is labels"] = image.is_labels
        if task.objects and (task.relatives or filters):
            pixels = table["pixels"][passed].groupby(table["class"][passed])
            row["by class"] = pixels.size().to_dict(), pixels.sum().to_dict()
        if own.any():
            row["channels"] = list(table.filter(regex="^intensity_mean"))
            row["content"], row["is link"] = task.content(image)
            row["unit"] = table["unit"].iloc[0]
    return row


def _tracks_part(part: Path) -> Path:
    return part.with_suffix(".tracks")


def _counted(parts: list[_Part]) -> list[_Part]:
    return [part for part in parts if is_counted(part.row)]


def _leave_out_repeats(parts: list[_Part]) -> None:
    """Of identical files, one counts: a corrected one if there is any, and not a link."""

    def rank(part: _Part) -> tuple[bool, bool, int]:
        task = part.task
        corrected = task.origin["corrected"] or task.proofread or part.row["outcome"] == "kept"
        return not corrected, part.row.get("is link", False), len(task.name)

    names: dict[str, str] = {}
    for part in sorted(parts, key=rank):
        row, name = part.row, part.task.name
        if row["is labels"]:
            cause = "It holds labels, and is no image"
        elif row.get("content") and (first := names.setdefault(row["content"], name)) != name:
            cause = f"It is the same file as {first}, or an exact copy"
        else:
            continue
        row["uncounted"] = f"{cause}, so the table has no rows for it."
        part.note(row["uncounted"])


def _note_other_channels(parts: list[_Part]) -> None:
    every = {name for part in parts for name in part.row["channels"]}
    for part in parts:
        if set(part.row["channels"]) != every:
            part.note(
                "Some of its cells in the table are empty, because other images have other "
                "channels. Give the same channel the same name in all images."
            )


def _note_on_tracks(parts: list[_Part]) -> None:
    mixed = len({unit for part in parts for unit in part.row["time units"]}) > 1
    for part in parts:
        if part.row["ids hop"]:
            part.note(NOT_LINKED)
        if mixed and FRAME in part.row["time units"]:
            part.note(
                "The times of its tracks are in frames, and those of other images in seconds. Set "
                "its frame interval."
            )


def _to_convert(parts: list[_Part], unit: str) -> list[_Part]:
    """The parts to measure again in `unit`. One that cannot be converted gets a problem."""
    others = [part for part in parts if part.row["unit"] != length_of(unit)]
    for part in others:
        if not can_convert(part.row["unit"], unit):
            part.row["problem"] = (
                f"It has no pixel size with a unit, and the table is in {length_of(unit)}s, so "
                "it has no rows there. Set its pixel size. With the command, if all images have "
                "the same, give that with --spacing, as in 0.5,0.5um."
            )
        elif unit == PIXEL:
            part.note(IN_PIXELS)
    return _counted(others)
