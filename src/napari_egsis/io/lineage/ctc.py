"""The Cell Tracking Challenge's layout: a folder with a TIFF per frame and a table of tracks.

Its tracks have no gaps. One that goes on after a gap does so as the only child of its first part.
"""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.words import counted
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading, writing
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.lineage.ctc_table import TrackRow, read_table
from napari_egsis.io.lineage.folders import exporting_folder
from napari_egsis.io.lineage.tracked import (
    Presence,
    Tick,
    Tracked,
    ids_in,
    presence_in,
    relabelled,
    stacked,
    whole_divisions,
)
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source

RESULT, TRUTH = "res_track.txt", "man_track.txt"
MASK = re.compile(r"(mask|man_track)([0-9]+)\.tiff?", re.IGNORECASE)
_LARGEST = 2**16 - 1
_SEQUENCE = "sequence"
"""The entry of the first mask's record that holds the time axis and the region."""


def write_ctc(path: Path, tracked: Tracked, tick: Tick = lambda: None) -> list[str]:
    """Write a folder of results, a frame at a time. Return what the user should know of it."""
    source, presence = tracked.labels, presence_in(tracked.frames(tick))
    mothers, notes = whole_divisions(tracked.mothers, presence, tracked.class_names)
    pieces = _numbered_pieces(presence)
    if large := sum(number > _LARGEST for number in presence):
        notes.append(f"The masks have 16 bits, so {counted(large, 'id')} over 65,535 changed.")
    rows, ids = [], [dict[int, int]() for _ in range(source.shape[0])]
    for number, own in pieces.items():
        parent = pieces[mothers[number]][-1][0] if number in mothers else 0
        for label, first, last in own:
            rows.append((label, first, last, parent))
            parent = label
            for frame in range(first, last + 1):
                ids[frame][number] = label
    space = source.geometry.with_axes(source.geometry.axes[1:])
    sequence = {"time": source.geometry["T"].as_plain(), "region": source.record.get("region")}
    digits = max(len(str(len(ids))), 3)
    with exporting_folder(path, _is_ours, rf"mask\d+\.tif|{re.escape(RESULT)}", notes) as folder:
        for frame, labels in enumerate(tracked.frames(tick)):
            record = {"role": "kept"} | ({} if frame else {_SEQUENCE: sequence})
            mask = Source((relabelled(labels, ids[frame], np.uint16),), space, record=record)
            write_labels(folder / f"mask{frame:0{digits}}.tif", mask)
        with writing(folder / RESULT) as file:
            file.writelines(b"%d %d %d %d\n" % row for row in sorted(rows))
    return notes


def _numbered_pieces(presence: Presence) -> dict[int, list[tuple[int, int, int]]]:
    """The label and the first and last frame of each piece of a track between its gaps."""
    runs: dict[int, list[list[int]]] = {number: [] for number in sorted(presence)}
    for number, own in runs.items():
        for frame in presence[number]:
            if not own or own[-1][1] < frame - 1:
                own.append([frame, frame])
            own[-1][1] = frame
    if (count := sum(map(len, runs.values()))) > _LARGEST:
        raise InputError(
            f"These objects need {count:,} ids, and the 16-bit masks of the Cell Tracking "
            "Challenge hold 65,535. Export them as GEFF."
        )
    top = max((number for number in runs if number <= _LARGEST), default=0)
    free = (n for n in chain(range(top + 1, _LARGEST + 1), range(1, top)) if n not in runs)
    return {
        number: [
            (next(free) if later or number > _LARGEST else number, first, last)
            for later, (first, last) in enumerate(own)
        ]
        for number, own in runs.items()
    }


def _is_ours(folder: Path) -> bool:
    with suppress(InputError):
        return _SEQUENCE in open_source(_masks_beside(folder / RESULT)[0]).record
    return False


def read_ctc(table: Path) -> Tracked:
    """Read a table and the masks beside it, which must agree in every frame."""
    rows, masks = read_table(table), _masks_beside(table)
    shape = _frame(masks[0]).shape
    _check_agreement(table, rows, masks, shape)
    children, tracks, mothers = Counter(row.parent for row in rows.values()), dict[int, int](), {}
    for number, row in sorted(rows.items(), key=lambda pair: pair[1].first):
        continues = row.parent and children[row.parent] == 1
        tracks[number] = tracks[row.parent] if continues else number
        if row.parent and not continues:
            mothers[number] = tracks[row.parent]
    dtype = np.result_type(np.min_scalar_type(max(rows)), np.uint16)
    shape = (len(masks), *shape)
    labels = stacked(lambda frame: relabelled(_frame(masks[frame]), tracks, dtype), shape, dtype)
    first = open_source(masks[0])
    sequence = first.record.get(_SEQUENCE, {})
    time = Axis.from_plain(sequence["time"]) if sequence else Axis("T")
    space = (replace(first.geometry[name], stated=True) for name in "ZYX"[1 - len(shape) :])
    record = {"role": "kept", "region": sequence.get("region")}
    return Tracked(Source((labels,), Geometry((time, *space)), record=record), mothers)


def _masks_beside(table: Path) -> list[Path]:
    """The mask of each frame. If there are two kinds, the table's name tells which are its own."""
    found: dict[str, dict[int, Path]] = {}
    for path in sorted(table.parent.iterdir()):
        if name := MASK.fullmatch(path.name):
            other = found.setdefault(name[1].lower(), {}).setdefault(int(name[2]), path)
            if other != path:
                raise InputError(f"{other} and {path.name} are the same frame. Remove one of them.")
    usual = "man_track" if table.name.lower() == TRUTH else "mask"
    masks = found.get(usual) or next(iter(found.values()), {})
    if not masks:
        raise InputError(
            f"{table} has no masks beside it. Put a TIFF for each frame into its folder, with "
            f"names such as {usual}000.tif."
        )
    if (lacking := next((n for n in range(len(masks)) if n not in masks), None)) is not None:
        raise InputError(
            f"{table.parent} has no mask for frame {lacking}. Every frame from 0 on needs one."
        )
    return [masks[frame] for frame in range(len(masks))]


def _frame(path: Path) -> Array:
    source = open_source(path, None, "a mask").squeezed()
    if len(source.shape) > 3 or (source.rgb and source.names.endswith("C")):
        raise InputError(f"{path} is not one plane or volume of ids. Save it as a 16-bit TIFF.")
    return source.read()


def _check_agreement(
    table: Path, rows: Mapping[int, TrackRow], masks: list[Path], shape: tuple[int, ...]
) -> None:
    def refuse(number: int, problem: str) -> InputError:
        row = rows[number]
        return InputError(
            f"{table}: Row {row.line} has the track {number} in frames {row.first} to {row.last}, "
            f"but {problem}. Correct the row, or use the masks that belong to this table."
        )

    listed: list[set[int]] = [set() for _ in masks]
    for number, row in rows.items():
        if row.last >= len(masks):
            raise refuse(number, f"the last mask is {masks[-1].name}")
        for frame in range(row.first, row.last + 1):
            listed[frame].add(number)
    for path, wanted in zip(masks, listed, strict=True):
        labels = _frame(path)
        with reading(path, "a mask"):
            if labels.shape != shape:
                raise InputError(f"Its shape is {labels.shape}, and the first mask's is {shape}.")
            if unknown := (present := set(ids_in(labels))) - wanted - rows.keys():
                raise InputError(
                    f"It holds the id {min(unknown)}, which has no row in {table.name}."
                )
        if number := min(present ^ wanted, default=0):
            raise refuse(
                number, f"{path.name} {'holds it too' if number in present else 'lacks it'}"
            )
