"""The cells of a CSV or xlsx file as text, with the names that a spreadsheet gives them."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any, NamedTuple

from napari_egsis.errors import InputError

NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)(?:[eE][-+]\d\d?)?", re.ASCII)
"""A plain number. Codes such as 007 and 4E10, and barcodes of many digits, are none."""
_MISSING = ("", "-", "–", "—", "na", "n/a", "n.a.", "#n/a", "nan", "null")
_MARKS = {ord("−"): "-", 0: "", 0x200B: "", 0xFEFF: ""} | {
    n + 0xFEE0: chr(n) for n in range(33, 127)
}
"""Invisible characters are dropped, and full-width ones become the usual ones."""
_ERROR = re.compile(r"#(DIV/0|REF|VALUE|NUM|NULL|SPILL)!|#NAME\?")


class Cell(NamedTuple):
    text: str
    name: str
    """Such as "cell B3", or "cell B3 of the sheet Doses"."""
    comma_is_decimal: bool = False
    """Whether the file is of the kind that is written where 0,5 means a half."""


class Sheet(NamedTuple):
    title: str
    lines: list[list[Cell]]
    """The rows that are not empty, all of one length."""


def read_sheets(path: Path) -> list[Sheet]:
    """A workbook's visible sheets, or a text file's one sheet."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _workbook(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("This is no text in UTF-8. Save it as CSV UTF-8 or as xlsx.") from error
    readings = {
        mark: list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True))
        for mark in "\t;|,"
    }
    # The separator is in nearly every line. Decimal commas may be too, so the comma comes last.
    split = {mark: sum(len(row) > 1 for row in rows) for mark, rows in readings.items()}
    mark = next(mark for mark in split if split[mark] >= 0.75 * max(split.values()))
    return [_sheet("", readings[mark], "", comma_is_decimal=mark == ";")]


def plain_numbers(cells: Sequence[Cell]) -> list[str]:
    """The texts of one column, spelled like `NUMBER` if all are numbers or stand for none."""
    for cell in cells:
        if _ERROR.fullmatch(cell.text):
            raise InputError(f"The formula in {cell.name} gave {cell.text}. Correct or clear it.")
    texts = ["" if cell.text.lower() in _MISSING else cell.text for cell in cells]
    point, comma = _spelled(texts, ".", ","), _spelled(texts, ",", ".")
    if point and comma:
        for cell, one, other in zip(cells, point, comma, strict=True):
            if one != other and (cell.comma_is_decimal or "," in cell.text):
                low, high = sorted((float(one), float(other)))
                raise InputError(
                    f"{cell.text} in {cell.name} may mean {low:g} or {high:g}. Write it without a "
                    "separator of thousands, or with more or fewer than three decimals."
                )
    return (any(texts) and (point or comma)) or [cell.text for cell in cells]


def _spelled(texts: list[str], decimal: str, thousands: str) -> list[str] | None:
    grouped = re.compile(rf"[-+]?[1-9]\d?\d?(?:[{thousands} '\u2019]\d{{3}})+(?:[{decimal}]\d*)?")
    plain = [re.sub(f"[{thousands} '\u2019]", "", t) if grouped.fullmatch(t) else t for t in texts]
    if any(thousands in text for text in plain):
        return None
    plain = [text.replace(decimal, ".") for text in plain]
    if not all(NUMBER.fullmatch(text) for text in plain if text):
        return None
    return [text and f"{float(text):.15g}" for text in plain]


def _workbook(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook  # Slow to load.

    data, sheets = path.read_bytes(), []
    with warnings.catch_warnings(action="ignore"):  # They are about styles and validation.
        values, typed = (load_workbook(io.BytesIO(data), data_only=only) for only in (True, False))
    for sheet in values.worksheets:
        if sheet.sheet_state != "visible":
            continue
        where = f" of the sheet {sheet.title}" * (len(values.worksheets) > 1)
        for line in sheet.iter_rows():
            for cell in line:
                unknown = cell.value is None and cell.data_type == "n"
                if unknown and typed[sheet.title][cell.coordinate].data_type == "f":
                    raise InputError(
                        f"The formula in cell {cell.coordinate}{where} has no stored result. Open "
                        "the file in a spreadsheet program, and save it again."
                    )
        rows = [list(map(_shown, line)) for line in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:
            for row, column in merged.cells:
                rows[row - 1][column - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        sheets.append(_sheet(sheet.title, rows, where))
    return sheets


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and "%" in cell.number_format:
        return f"{100 * value:.12g}%"
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def _sheet(title: str, rows: list[list[str]], where: str, comma_is_decimal: bool = False) -> Sheet:
    from openpyxl.utils import get_column_letter

    width, lines = max(map(len, rows), default=0) + 1, []
    for number, row in enumerate(rows, 1):
        texts = [" ".join(unicodedata.normalize("NFC", t).translate(_MARKS).split()) for t in row]
        if any(texts):
            lines.append(
                [
                    Cell(text, f"cell {get_column_letter(n)}{number}{where}", comma_is_decimal)
                    for n, text in enumerate(texts + [""] * (width - len(texts)), 1)
                ]
            )
    return Sheet(title, lines)
