"""Read and check the Cell Tracking Challenge's text file, which has a row for each track."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.lineage.tracked import chain, cycle_in

_WHOLE = re.compile(r"-?[0-9]{1,18}|-?[0-9]\.[0-9]+e\+0[0-9]|-?[0-9]{1,18}\.0")
"""Matches an integer, also as numpy and pandas write it from an array of floats."""
_QUOTED = 60


class TrackRow(NamedTuple):
    first: int
    last: int
    parent: int
    line: int
    """The row's line in the file, from 1."""


def read_table(path: Path) -> dict[int, TrackRow]:
    """The rows by their track's id. Each parent is known, and ends before its children begin."""
    with reading(path, "a table of tracks"):
        content, rows = path.read_bytes(), dict[int, TrackRow]()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        lines = content.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()
        for line, text in enumerate(lines, 1):
            if text.strip():
                number, row = _parsed(text, line)
                if number in rows:
                    raise InputError(
                        f"Row {line} has the id {number}, which row {rows[number].line} has "
                        "already. Give each track one row."
                    )
                rows[number] = row
        if not rows:
            raise InputError("It lists no track.")
        _check_parents(rows)
    return rows


def _parsed(text: str, line: int) -> tuple[int, TrackRow]:
    cells = text.split()
    if len(cells) != 4 or not all(_WHOLE.fullmatch(x) and float(x).is_integer() for x in cells):
        raise InputError(
            f"Row {line} is {text.strip()[:_QUOTED]!r}. Each row needs four whole numbers with "
            "spaces between them: the id, the first frame, the last frame, and the parent or 0."
        )
    number, first, last, parent = (int(float(x) if "." in x else x) for x in cells)
    if number < 1:
        raise InputError(f"Row {line} has the id {number}. Ids count from 1.")
    if not 0 <= first <= last:
        raise InputError(
            f"Row {line} lets the track {number} last from frame {first} to frame {last}. Frames "
            "count from 0, and the first comes before the last."
        )
    return number, TrackRow(first, last, parent, line)


def _check_parents(rows: dict[int, TrackRow]) -> None:
    children = {number: row for number, row in rows.items() if row.parent}
    for number, row in children.items():
        if row.parent not in rows:
            raise InputError(
                f"Row {row.line} gives the track {number} the unknown parent {row.parent}. Name a "
                "track that has a row, or 0 for none."
            )
    if cycle := cycle_in({number: row.parent for number, row in children.items()}, children):
        number = min(cycle, key=lambda n: rows[n].first)  # The earliest cannot be a child.
        cycle = cycle[cycle.index(number) :] + cycle[: cycle.index(number)]
        raise InputError(
            f"Row {rows[number].line} makes a cycle, in which the track {number} descends from "
            f"itself: {chain(cycle)}. Correct its parent, or write 0 for none."
        )
    for number, row in children.items():
        if row.first <= (parent := rows[row.parent]).last:
            raise InputError(
                f"Row {row.line} begins the track {number} in frame {row.first}, but its parent "
                f"{row.parent} in row {parent.line} lasts until frame {parent.last}. A parent "
                "must end before its children begin."
            )
