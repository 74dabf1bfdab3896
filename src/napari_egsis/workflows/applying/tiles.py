"""What a worker does for an image: begin it, label a tile of it, or finish it.

A large image's tiles go into a folder beside its result, each followed by a small tally that shows
it done. Only the last step joins their objects, and makes anything under the result's own name.
"""

import hashlib
import json
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import zarr

from napari_egsis.batch.jobs import Row, noting_failure
from napari_egsis.batch.resuming import OUTDATED, check_kind, make_room
from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.classifier.prediction import uncertainty
from napari_egsis.errors import InputError
from napari_egsis.io.access import writing, writing_into
from napari_egsis.io.checksums import pixel_checksum
from napari_egsis.io.formats.endings import check_label_path, is_in_labels_group, write_labels
from napari_egsis.io.formats.zarr_files import discard_result
from napari_egsis.io.formats.zarr_layout import consolidate_above
from napari_egsis.io.source.image import lazy
from napari_egsis.workflows.applying import classes, tracks
from napari_egsis.workflows.applying.numbering import FinalIds
from napari_egsis.workflows.applying.opened import OpenedImage, Piece, Tally
from napari_egsis.workflows.applying.task import Task
from napari_egsis.workflows.exports.predecessors import predecessors_entry

UNFINISHED = ".unfinished"
_AT_ONCE = 4
"""An image of up to this many tiles is done in one step."""
_AFTER_TILES = ("proofread", "numbering")
"""The entries of a record that change no tile."""
_worker = threading.local()


def begin(task: Task) -> Row:
    """Begin an image. Its row has an `outcome`, a `problem`, or a `run` and the `pieces` left."""
    row: Row = {"case": task.name}
    with noting_failure(row):
        opened: list[OpenedImage] = []

        def record() -> dict[str, Any]:
            if task.image.problem:
                raise InputError(task.image.problem)
            opened.append(OpenedImage(task))
            return task.record(opened[0].image)

        room = make_room(task.output, record, task.is_other)
        check_kind(task.output, room.record, objects=task.objects)
        if room.outcome:
            discard_result(_unfinished(task))
            if opened and opened[0].assumptions:
                row["assumptions"] = "\n".join(opened[0].assumptions)
            return row | _outcome(room.outcome, room.record)
        image, pieces = opened[0], list(opened[0].pieces())
        highest = 0 if task.objects else task.model.ids[-1]
        check_label_path(task.output, len(image.space.shape), 0, highest)
        row["assumptions"] = "\n".join([*room.said, *image.assumptions])
        if len(pieces) <= _AT_ONCE:
            labels, tallies = np.empty(image.space.shape, task.dtype), []
            for piece in pieces:
                labels[image.index(piece)], tally = image.label(piece)
                tallies.append(tally)
            return row | _write(image, labels, room.record, tallies.__getitem__)
        basis = {name: value for name, value in room.record.items() if name not in _AFTER_TILES}
        run = hashlib.sha256(json.dumps([basis, image.chunks]).encode()).hexdigest()[:16]
        _prepare(image, run)
        left = [(n, p) for n, p in enumerate(pieces) if not _tally_path(task, run, n).exists()]
        return row | {"run": run, "record": room.record, "pieces": left}
    return row


def label_tile(task: Task, run: str, number: int, piece: Piece) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        if getattr(_worker, "key", None) != (task.output, run):
            forget()
            _worker.image, _worker.key = OpenedImage(task), (task.output, run)
        labels, tally = _worker.image.label(piece)
        with writing_into(_unfinished(task)):
            zarr.open_array(_unfinished(task) / run, mode="r+")[_worker.image.index(piece)] = labels
        with writing(_tally_path(task, run, number)) as file:
            np.savez(file, allow_pickle=False, **tally)
    return row


def finish(task: Task, run: str, record: dict[str, Any]) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        forget()
        if (room := make_room(task.output, lambda: record, task.is_other)).outcome:
            discard_result(_unfinished(task))  # A lost worker wrote the result already.
            return row | _outcome("kept" if room.outcome == "kept" else "written", room.record)
        image = OpenedImage(task)
        if task.record(image.image) != record:
            raise InputError("It changed while it was being read. Run this again.")
        labels = zarr.open_array(_unfinished(task) / run, mode="r")
        if labels.nchunks_initialized < labels.nchunks:
            discard_result(_unfinished(task))
            raise InputError("Some of its finished tiles have been deleted. Run this again.")
        row |= _write(image, labels, record, partial(_read_tally, task, run))
    return row


def forget() -> None:
    """Let go of the image that this thread last worked on."""
    _worker.__dict__.clear()


def _prepare(image: OpenedImage, run: str) -> None:
    """Create the store for a run's tiles, and discard tiles of another classifier or image.

    No label is the fill value, so that each finished chunk is a file.
    """
    folder = _unfinished(image.task)
    if not (folder / run / "zarr.json").exists():
        discard_result(folder)
        _store(image, run)


def _store(image: OpenedImage, name: str) -> Any:
    task = image.task
    with writing_into(_unfinished(task)):
        return zarr.create_array(
            _unfinished(task) / name,
            shape=image.space.shape,
            chunks=image.chunks,
            dtype=task.dtype,
            fill_value=np.iinfo(task.dtype).max if task.objects else 0,
            overwrite=True,
        )


def _write(
    image: OpenedImage, labels: Any, record: dict[str, Any], tally: Callable[[int], Tally]
) -> Row:
    """Write the result from the tiles' `labels`, in numpy or Zarr. `tally` reads a tile's tally."""
    task, tiles = image.task, range(sum(1 for _ in image.pieces()))
    found: dict[str, Any] = {}
    if task.keeps_ids:
        areas, found = _under_parents_ids(image, map(tally, tiles))
        labels = (
            labels
            if isinstance(labels, np.ndarray)
            else dask.array.from_array(labels, image.chunks, name=False)
        )
        counts = []
    elif task.objects:
        ids = FinalIds.of(image, map(tally, tiles))
        labels, areas, runs = ids.applied(image, labels), ids.areas, ids.runs
        counts, mothers = ids.uncertainty_counts, dict[int, int]()
        if image.linked:
            out = labels if isinstance(labels, np.ndarray) else _store(image, "linked")
            runs, mothers, found["counts"], areas = tracks.link(image, labels, runs, out)
            labels = out if out is labels else dask.array.from_array(out, image.chunks, name=False)
        if task.corrections and (task.proofread or task.numbering):
            labels, runs, mothers = task.corrections.apply(labels, runs, mothers)
        found |= predecessors_entry(mothers)
        found |= {classes.KEY: runs, "proofread": task.proofread, "numbering": task.numbering}
    else:
        areas = np.sum([tally(number)["areas"] for number in tiles], axis=0)
        counts = [tally(number)["doubt"] for number in tiles]
    result = image.image.labelled(labels if isinstance(labels, np.ndarray) else lazy(labels))
    if not task.proofread:
        found["areas"] = dict(zip(map(str, task.model.ids), areas.tolist(), strict=True))
    if warning := _warning(image, tally):
        found["warning"] = warning
    if isinstance(task.model, Model):
        found["uncertainty"] = round(uncertainty(counts), 4)
    found["pixels"] = pixel_checksum(result)
    write_labels(task.output, replace(result, record=record | found | task.origin))
    discard_result(_unfinished(task))
    discard_result(task.output.with_name(task.output.name + OUTDATED))
    if is_in_labels_group(task.output):  # The outdated labels were listed too.
        consolidate_above(task.output)
    return _outcome("written", found)


def _under_parents_ids(
    image: OpenedImage, tallies: Iterable[Tally]
) -> tuple[Array, dict[str, Any]]:
    """The number of pixels of the background and of the objects, and the record of their class."""
    frames, pixels = defaultdict(list), 0
    for (place, _), tally in zip(image.pieces(), tallies, strict=True):
        frames[place].append(tally["ids"])
        pixels += int(tally["sizes"].sum())
    ids = [np.unique(np.concatenate(own)) for own in frames.values()]
    name, last = image.task.object_classes[0], max(int(own.max(initial=0)) for own in ids)
    record = {classes.KEY: {name: [[1, last]] * bool(last)}, "counts": {name: sum(map(len, ids))}}
    return np.array([math.prod(image.space.shape) - pixels, pixels]), record


def _outcome(outcome: str, record: dict[str, Any]) -> Row:
    return {"outcome": outcome} | ({"warning": record["warning"]} if "warning" in record else {})


def _warning(image: OpenedImage, tally: Callable[[int], Tally]) -> str:
    """Why the result may be wrong. A time-lapse gives the first of its frames' warnings."""
    tiles = {place: number for number, (place, _) in enumerate(image.pieces())}
    said = [text for number in tiles.values() if (text := str(tally(number)["warning"]))]
    share = f" That holds for {len(said)} of its {len(tiles)} frames or planes."
    return said[0] + share * (len(said) < len(tiles)) if said else ""


def _unfinished(task: Task) -> Path:
    return task.output.with_name(task.output.name + UNFINISHED)


def _tally_path(task: Task, run: str, number: int) -> Path:
    return _unfinished(task) / f"{run}-done" / f"{number}.npz"


def _read_tally(task: Task, run: str, number: int) -> Tally:
    with np.load(_tally_path(task, run, number)) as stored:
        return dict(stored)
