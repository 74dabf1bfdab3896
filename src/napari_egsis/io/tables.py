"""Write tables as CSV files for spreadsheets."""

import csv
import io
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike, writing

_ROWS = 20_000
_ENCODING, _LINE_END = "utf-8-sig", "\r\n"


def write_csv(path: PathLike, table: pd.DataFrame) -> None:
    """Write UTF-8 with the BOM that Excel needs, and escape text that looks like a formula."""
    safe = table.rename(columns=_as_text)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            column = table.iloc[:, place]
            if any(_as_text(value) is not value for value in column.unique()):
                safe.isetitem(place, column.map(_as_text))
    with writing(path) as file:
        safe.to_csv(
            file, index=False, encoding=_ENCODING, errors="replace", lineterminator=_LINE_END
        )


def read_csv(path: PathLike) -> pd.DataFrame:
    """A table of objects as it was before `write_csv`, in which names stay text.

    It is read in parts into columns of their full length, since joining parts doubles the memory.
    """
    texts = ("image", "well", "class", "parent_class", "unit", "warning")
    converters = dict.fromkeys(texts, cache(lambda cell: re.sub(r"^'(?= *[-=+@\t\r\n])", "", cell)))
    with Path(path).open("rb") as file:
        room = sum(1 for _ in file)
    columns: dict[str, Array] = {}
    with pd.read_csv(
        path, encoding=_ENCODING, converters=converters, chunksize=_ROWS, low_memory=False
    ) as parts:
        for part in parts:
            for name, values in ((name, part[name].to_numpy()) for name in part):
                column = columns[name] if name in columns else np.empty(room, values.dtype)
                columns[name] = column = column.astype(np.result_type(column, values), copy=False)
                column[part.index] = values
    count = part.index[-1] + 1 if len(part) else 0
    return pd.DataFrame({name: column[:count] for name, column in columns.items()}, copy=False)


def join_csv(path: PathLike, parts: Sequence[Path]) -> None:
    """Join files from `write_csv` into one with all their columns, without loading them."""
    columns: list[str] = []
    for header in dict.fromkeys(map(_header, parts)):
        place = 0
        for name in header:
            if name not in columns:
                columns.insert(place, name)
            place = columns.index(name) + 1
    with writing(path) as file:
        text = io.TextIOWrapper(file, _ENCODING, newline="")
        writer = csv.DictWriter(text, columns, lineterminator=_LINE_END)
        writer.writeheader()
        for part in parts:
            with part.open(encoding=_ENCODING, newline="") as lines:
                if (own := next(csv.reader(lines))) == columns:
                    shutil.copyfileobj(lines, text)
                else:
                    writer.writerows(csv.DictReader(lines, own))
        text.detach()


def _header(path: Path) -> tuple[str, ...]:
    with path.open(encoding=_ENCODING, newline="") as lines:
        return tuple(next(csv.reader(lines)))


def _as_text(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
    return f"'{value}" if is_formula else value
