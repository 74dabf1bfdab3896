"""What a worker does for an image: begin it, label a tile of it, or finish it.

A large image's tiles go into a folder beside its result, each followed by a small tally that shows
it done. Only the last step makes anything under the result's own name.
"""

import hashlib
import json
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from napari_egsis.batch.predicting.task import Opened, Piece, Task
from napari_egsis.batch.recipe import noting_failure
from napari_egsis.batch.results import OUTDATED, make_room
from napari_egsis.batch.workers import Row
from napari_egsis.engine.classifier.prediction import uncertainty
from napari_egsis.engine.compiled import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import discard, writing, writing_into
from napari_egsis.io.checksums import pixel_checksum
from napari_egsis.io.formats.endings import check_label_path, write_labels
from napari_egsis.io.source.image import lazy

UNFINISHED = ".unfinished"
_AT_ONCE = 4
"""An image of up to so many tiles is done in one step."""
_worker = threading.local()


def begin(task: Task) -> Row:
    """The row has an `outcome`, a `problem`, or the `pieces` that are left and their `run`."""
    row: Row = {"case": task.name}
    with noting_failure(row):
        opened: list[Opened] = []

        def record() -> dict[str, Any]:
            if task.image.problem:
                raise InputError(task.image.problem)
            opened.append(Opened(task))
            return task.record(opened[0].image)

        room = make_room(task.output, record, task.is_other)
        if room.outcome:
            discard(_unfinished(task))
            return row | {"outcome": room.outcome}
        image, pieces = opened[0], list(opened[0].pieces())
        check_label_path(task.output, len(image.space.shape), 0, task.model.ids[-1])
        row["assumptions"] = "\n".join([*room.said, *image.assumptions])
        if len(pieces) <= _AT_ONCE:
            labels, tallies = np.empty(image.space.shape, task.model.dtype), []
            for piece in pieces:
                labels[image.index(piece)], tally = image.label(piece)
                tallies.append(tally)
            _write(image, labels, room.record, tallies)
            return row | {"outcome": "written"}
        run = hashlib.sha256(json.dumps([room.record, image.chunks]).encode()).hexdigest()[:16]
        _prepare(image, run)
        left = [(n, p) for n, p in enumerate(pieces) if not _tally_path(task, run, n).exists()]
        return row | {"run": run, "record": room.record, "pieces": left, "tiles": len(pieces)}
    return row


def label_tile(task: Task, run: str, number: int, piece: Piece) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        if getattr(_worker, "key", None) != (task.output, run):
            forget()
            _worker.image, _worker.key = Opened(task), (task.output, run)
        labels, tally = _worker.image.label(piece)
        with writing_into(_unfinished(task)):
            zarr.open_array(_unfinished(task) / run, mode="r+")[_worker.image.index(piece)] = labels
        with writing(_tally_path(task, run, number)) as file:
            file.write(json.dumps(tally.tolist()).encode())
    return row


def finish(task: Task, run: str, record: dict[str, Any], tiles: int) -> Row:
    row: Row = {"case": task.name}
    with noting_failure(row):
        forget()
        if outcome := make_room(
            task.output, lambda: record, task.is_other
        ).outcome:  # A lost worker got this far.
            discard(_unfinished(task))
            return row | {"outcome": "kept" if outcome == "kept" else "written"}
        image = Opened(task)
        if task.record(image.image) != record:
            raise InputError("It changed while it was being read. Run this again.")
        tallies = [json.loads(_tally_path(task, run, n).read_bytes()) for n in range(tiles)]
        labels = zarr.open_array(_unfinished(task) / run, mode="r")
        if labels.nchunks_initialized < labels.nchunks:
            discard(_unfinished(task))
            raise InputError("Some of its finished tiles have been deleted. Run this again.")
        _write(image, lazy(labels), record, tallies)
        row["outcome"] = "written"
    return row


def forget() -> None:
    """Let go of the image that this thread last worked on."""
    _worker.__dict__.clear()


def _prepare(image: Opened, run: str) -> None:
    """Tiles of another classifier or of other pixels are of no use."""
    folder = _unfinished(image.task)
    if not (folder / run / "zarr.json").exists():
        discard(folder)
        with writing_into(folder):
            zarr.create_array(
                folder / run,
                shape=image.space.shape,
                chunks=image.chunks,
                dtype=image.task.model.dtype,
                fill_value=0,
            )


def _write(image: Opened, labels: Any, record: dict[str, Any], tallies: list[Array]) -> None:
    task, tally = image.task, np.sum(tallies, axis=0)
    result = image.image.labelled(labels)
    found = {
        "areas": dict(zip(map(str, task.model.ids), tally[:-3].tolist(), strict=True)),
        "uncertainty": round(uncertainty(tally[-3:]), 4),
        "pixels": pixel_checksum(result),
    }
    write_labels(task.output, replace(result, record=record | found | task.origin))
    discard(_unfinished(task))
    discard(task.output.with_name(task.output.name + OUTDATED))


def _unfinished(task: Task) -> Path:
    return task.output.with_name(task.output.name + UNFINISHED)


def _tally_path(task: Task, run: str, number: int) -> Path:
    return _unfinished(task) / f"{run}-done" / f"{number}.json"
