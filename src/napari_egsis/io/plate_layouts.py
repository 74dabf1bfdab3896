"""Find what a sheet says about wells: in a list with a line per well, or in grids like a plate."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import LAST_COLUMN, ROWS, parse_well
from napari_egsis.io.sheets import Cell, Sheet

Line = list[Cell]
_WELL = re.compile(r"(metadata)?(wells?(id|name|pos|position|location|address)?|position)")
_ROW = re.compile(r"(metadata|well|plate)?row")
_COLUMN = re.compile(r"(metadata|well|plate)?col(umn)?")
_TOTALS = ("total", "totals", "sum", "mean", "average")
_NO_TITLE = re.compile(r"(wells?|rows?|col(umn)?s?)*|(sheet|tabelle|feuil|hoja|foglio|blad)\d*")


class Entry(NamedTuple):
    """One value of one well, and the cell that names its column, if any does."""

    well: str
    column: Cell
    value: Cell
    listed: bool = False
    """Whether it comes from a list, and not from a grid."""


def word_of(text: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", text.casefold())


def entries_of(sheet: Sheet, *, among_others: bool) -> list[Entry]:
    """All values of a sheet. A lone grid `among_others` is named after its sheet."""
    lines = sheet.lines
    for number, line in enumerate(lines[:-1]):
        if _grids_under(line, lines[number + 1]):
            return list(_from_grids(sheet, among_others))
        if keys := _named_keys(line):
            return list(_from_list(line, keys, lines[number + 1 :]))
    for number, line in enumerate(lines[:-1]):  # The wells may have a heading in any language.
        for place, cell in enumerate(line):
            if all(parse_well(one[place].text) for one in lines[number + 1 :]):
                if parse_well(cell.text):
                    raise InputError(
                        f"The list starts in {cell.name} without headings. Add a first line such "
                        "as: well, treatment, dose."
                    )
                if cell.text and len(lines) > number + 2:
                    return list(_from_list(line, [place], lines[number + 1 :]))
    return []


def _named_keys(line: Line) -> list[int]:
    """The places of the headings that say which well a line is about. The well's comes first."""
    well, row, column = (
        [place for place, cell in enumerate(line) if name.fullmatch(word_of(cell.text))]
        for name in (_WELL, _ROW, _COLUMN)
    )
    if len({cell.text for cell in line if cell.text}) < 2:
        return []
    well.sort(key=lambda place: "well" not in word_of(line[place].text))
    return well[:1] or (row[:1] + column[:1] if row and column else [])


def _from_list(headings: Line, keys: list[int], lines: list[Line]) -> Iterator[Entry]:
    names = [cell.text for cell in headings]
    for place, cell in enumerate(headings):
        if cell.text and cell.text in names[:place]:
            raise InputError(f"The heading {cell.text} is there again in {cell.name}. Rename it.")
    for line in lines:
        texts = [cell.text for cell in line]
        parts = [_whole(texts[key]) for key in keys]
        if len(parts) == 2 and parts[0].isdecimal() and 0 < int(parts[0]) <= len(ROWS):
            parts[0] = ROWS[int(parts[0]) - 1]
        if not (well := parse_well("".join(parts))):
            is_remark = len(set(texts) - {""}) == 1 and any(texts[: keys[0] + 1])
            if texts == names or is_remark or word_of(parts[0]) in _TOTALS:
                continue
            raise InputError(
                f"'{' '.join(parts)}' in {line[keys[0]].name} is no well. Give each line one "
                "well, such as B3 or B03, and put units into the headings."
            )
        for place, (heading, cell) in enumerate(zip(headings, line, strict=True)):
            if cell.text and not heading.text and place > keys[0]:
                raise InputError(
                    f"'{cell.text}' in {cell.name} has no heading. Add one in {heading.name}, or "
                    "put quotes around a value that has a comma."
                )
            if heading.text and place not in keys:
                yield Entry(well, heading, cell, listed=True)


def _whole(text: str) -> str:
    return re.sub(r"[.,]0+$", "", text)


def _column_number(cell: Cell) -> int:
    text = _whole(cell.text)
    return int(text) if text.isdecimal() and int(text) <= LAST_COLUMN else 0


def _grids_under(line: Line, below: Line) -> dict[int, list[int]]:
    """The column numbers of each grid that this line heads, by the place of its row letters."""
    grids = {}
    for place, cell in enumerate(below):
        if cell.text.upper() in ROWS and line[place].text.upper() not in ROWS:
            # R writes no empty cell above the row letters.
            start = place + (place > 0 or not _column_number(line[0]))
            numbers = list(takewhile(bool, map(_column_number, line[start:])))
            if len(numbers) > 1 and numbers[0] < numbers[1]:
                grids[place] = numbers
    return grids


def _from_grids(sheet: Sheet, among_others: bool) -> Iterator[Entry]:
    lines = sheet.lines
    found = (_grids_under(*pair) for pair in pairwise(lines))
    heads = {number: grids for number, grids in enumerate(found) if grids}
    alone = sum(map(len, heads.values())) == 1
    own = Cell(sheet.title, f"the sheet {sheet.title}")
    for (number, grids), stop in zip(heads.items(), [*list(heads)[1:], len(lines)], strict=True):
        for place, numbers in grids.items():
            end = place + len(numbers) + 1
            above = lines[number - 1][place if len(grids) > 1 else 0 : end] if number else []
            is_row = number and lines[number - 1][place].text.upper() in ROWS
            titles = [lines[number][place], *([] if is_row else above)]
            titles.insert(1 if alone and among_others else len(titles), own)
            named = (one for one in titles if not _NO_TITLE.fullmatch(word_of(one.text)))
            title = next((one for one in named if not _column_number(one)), Cell("treatment", ""))
            title = title._replace(text=title.text.rstrip(": "))
            _check_numbers(lines, number, place, end, is_first=number == min(heads))
            last_is_open = not lines[number][end].text and end not in grids
            for line in lines[number + 1 : stop]:
                cells = line[place : end + last_is_open]
                yield from _from_row(cells[0], cells[1:], numbers, title)


def _check_numbers(lines: list[Line], head: int, place: int, end: int, *, is_first: bool) -> None:
    """Refuse a slip in the column numbers, by which a part of the plate would be left out."""
    last, gap, after = (lines[head] + lines[head][-1:])[end - 1 : end + 2]
    if _column_number(after) == _column_number(last) + 2:
        raise InputError(f"The column number in {gap.name} is missing. Add it.")
    for line in lines[:head] if is_first else ():
        if line[place].text.upper() in ROWS and line[place + 1].text:
            raise InputError(
                f"The row at {line[place].name} has no column numbers above. Add them."
            )


def _from_row(letter: Cell, cells: Line, numbers: list[int], title: Cell) -> Iterator[Entry]:
    if letter.text.upper() not in ROWS:
        filled = [cell.text for cell in cells if cell.text not in ("", letter.text)]
        is_footer = list(map(_column_number, cells[: len(numbers)])) == numbers
        if (
            len(filled) > max(len(numbers) / 2, 1)
            and not is_footer
            and word_of(letter.text) not in _TOTALS
        ):
            raise InputError(
                f"The values beside {letter.name} have no row letter. Add it, or give them a grid "
                "of their own, with a title and the column numbers above it."
            )
        return
    if cells[len(numbers) :] and cells[-1].text not in ("", letter.text):
        raise InputError(
            f"'{cells[-1].text}' in {cells[-1].name} has no column number above it. Add one, or "
            "put quotes around a value that has a comma."
        )
    for number, cell in zip(numbers, cells, strict=False):
        yield Entry(parse_well(f"{letter.text}{number}"), title, cell)
