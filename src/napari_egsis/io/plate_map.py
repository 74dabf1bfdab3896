"""A plate map: the treatment, dose and so on of each well."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, reading
from napari_egsis.io.folders.wells import well_position
from napari_egsis.io.plate_layouts import Entry, entries_of, word_of
from napari_egsis.io.sheets import NUMBER, Cell, plain_numbers, read_sheets

if TYPE_CHECKING:
    import pandas as pd

_PLATE_COLUMN = re.compile(r"(metadata|assay)?(plate(id|name|no|nr|number|barcode)?|barcode)")
_PLATE_TITLE = re.compile(r"\bplate[\W_]*(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)
_ONE_PLATE = "A plate map describes one plate, so give each plate a file of its own."


@dataclass(frozen=True)
class PlateMap:
    """What is in each well, as text.

    Examples
    --------
    >>> plate_map = PlateMap(("drug", "dose"), (("B03", ("taxol", "0.5")),), "map.csv")
    >>> plate_map.table()
      well   drug  dose
    0  B03  taxol   0.5
    """

    columns: tuple[str, ...]
    wells: tuple[tuple[str, tuple[str, ...]], ...]
    """Each well, such as "B03", with its text in each of the columns."""
    name: str = ""
    """The name of the file that it was read from."""

    def table(self) -> "pd.DataFrame":
        """A row per well. A column that has only numbers and empty cells is numeric."""
        import pandas as pd  # Slow to load.

        table = pd.DataFrame({"well": [well for well, _ in self.wells]})
        for place, name in enumerate(self.columns):
            texts = [values[place] or None for _, values in self.wells]
            numeric = all(NUMBER.fullmatch(text) for text in texts if text)
            column = pd.to_numeric(pd.Series(texts)) if numeric else pd.Series(texts)
            table.insert(place + 1, name, column, allow_duplicates=True)
        return table

    def doubts(self) -> list[str]:
        """Notes on likely slips, which would split a treatment or keep doses from being numbers."""
        notes = []
        for place, name in enumerate(self.columns):
            given = [(well, values[place]) for well, values in self.wells if values[place]]
            words = [(well, text) for well, text in given if not NUMBER.fullmatch(text)]
            if 0 < len(words) < len(given) / 2:
                notes.append(
                    "The plate map's {} is text, since well {} has '{}'.".format(name, *words[0])
                )
            first: dict[str, str] = {}
            for text, well in {text: well for well, text in words}.items():
                if (other := first.setdefault(text.casefold().rstrip("."), text)) != text:
                    notes.append(f"The plate map has both '{other}' and, in {well}, '{text}'.")
        return notes


def read_plate_map(path: PathLike) -> PlateMap:
    """Read a plate map from a CSV or xlsx file.

    Parameters
    ----------
    path : str or path-like
        A list, with a column `well` or the columns `row` and `column`. Or grids like the plate,
        with row letters and column numbers. Each grid gives one column, which is named by the
        grid's corner, the line above it or its sheet.

    Returns
    -------
    plate_map : PlateMap
        The wells that have any value.

    Raises
    ------
    InputError
        If a well has two values, a number is ambiguous, or the file describes several plates or
        none. The message names the cell.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "map.csv")
    >>> _ = path.write_bytes(b"dose,1,2\\nA,0,0.5\\nB,,10")
    >>> read_plate_map(path).wells
    (('A01', ('0',)), ('A02', ('0.5',)), ('B02', ('10',)))
    """
    with reading(path, "a plate map"):
        sheets = [one for one in read_sheets(Path(path)) if entries_of(one, among_others=False)]
        entries = [e for one in sheets for e in entries_of(one, among_others=len(sheets) > 1)]
        titles = [Cell(sheet.title, f"the sheet {sheet.title}") for sheet in sheets]
        _check_one_plate(entries, [*titles, *dict.fromkeys(entry.column for entry in entries)])
        columns = _columns(entries)
        wells = sorted({w for one in columns.values() for w in one if one[w]}, key=well_position)
        if not wells:
            raise InputError(
                "No well with a value was found. A plate map is a list with headings such as well, "
                "treatment and dose, or a grid with the letters A, B, … down its left and the "
                "numbers 1, 2, … along its top."
            )
    rows = ((well, tuple(column.get(well, "") for column in columns.values())) for well in wells)
    return PlateMap(tuple(columns), tuple(rows), Path(path).name)


def _check_one_plate(entries: list[Entry], titles: list[Cell]) -> None:
    named = [(found[1].lower(), one) for one in titles if (found := _PLATE_TITLE.search(one.text))]
    listed = [
        (entry.value.text, entry.value)
        for entry in entries
        if entry.listed and entry.value.text and _PLATE_COLUMN.fullmatch(word_of(entry.column.text))
    ]
    for plates in (named, listed):
        for plate, cell in plates:
            if plate != plates[0][0]:
                raise InputError(
                    f"A second plate, {cell.text}, starts at {cell.name}. {_ONE_PLATE}"
                )


def _columns(entries: list[Entry]) -> dict[str, dict[str, str]]:
    """Each column's texts by well."""
    given: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.value.text:
            given.setdefault(entry.column.text, []).append(entry)
    columns: dict[str, dict[str, str]] = {}
    for name, own in given.items():
        first: dict[str, tuple[str, Cell]] = {}
        for entry, text in zip(own, plain_numbers([one.value for one in own]), strict=True):
            known, cell = first.setdefault(entry.well, (text, entry.value))
            if known != text:
                raise InputError(
                    f"Well {entry.well} has two values of {name}: '{cell.text}' in {cell.name} and "
                    f"'{entry.value.text}' in {entry.value.name}. Remove one, or give each grid a "
                    f"title of its own. {_ONE_PLATE}"
                )
        columns[name] = {well: text for well, (text, _) in first.items()}
    return columns
