"""The well and the site that an image's name gives."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_SITE = r"(?:(?i:site|field|fld|fov|position|pos|xy)[ _-]?|[sf])(?P<site>\d+)"
_IN_A_NAME = re.compile(
    r"(?:(?P<word>(?i:well))[ _-]?|(?<![A-Za-z0-9]))(?P<row>[A-P])(?P<column>\d\d?)"
    rf"(?:[ _/-]?{_SITE}|(?![A-Za-z0-9]))"
)
_SITE_ALONE = re.compile(rf"(?<![A-Za-z]){_SITE}")
ROWS = (*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF"))
LAST_COLUMN = 48
"""The rows and the last column of the largest plate, which has 1536 wells."""
_COLUMNS, _OF_96 = 24, re.compile(r"[A-H](?:0\d|1[012])")


class Place(NamedTuple):
    """A well, such as "B03", and the number of a site in it."""

    well: str = ""
    site: int | None = None

    def columns(self) -> dict[str, str | int]:
        """The well and the site as table columns, without any that is unknown."""
        return {key: value for key, value in self._asdict().items() if value not in ("", None)}

    def add_to(self, table: "pd.DataFrame") -> None:
        """Insert the well and the site after the table's first column, which names the image."""
        for place, (name, value) in enumerate(self.columns().items(), 1):
            table.insert(place, name, value)


def place_from(fields: Mapping[str, str | None]) -> Place:
    """Parse the fields `site` and `well`, or `row` and `column`. A row may be a number."""
    row, column, site = fields.get("row"), fields.get("column"), fields.get("site")
    if well := fields.get("well"):
        row, column = re.findall(r"[A-Za-z]+|\d+", well)
    if row and row.isdecimal():
        row = ROWS[int(row) - 1] if 0 < int(row) <= len(ROWS) else ""
    well = f"{row.upper()}{int(column):02}" if row and column else ""
    return Place(well, int(site) if site else None)


def parse_well(text: str) -> str:
    """The well that a user typed as "b3", "B-3" or "B03". Empty if the text is no well."""
    found = re.fullmatch(r"([A-Z]{1,2})[ _-]?0*(\d\d?)", text.upper())
    if not (found and found[1] in ROWS and 0 < int(found[2]) <= LAST_COLUMN):
        return ""
    return f"{found[1]}{int(found[2]):02}"


def well_position(well: str) -> tuple[int, int]:
    """A well's row and column, counted from 0. Both are -1 for a name that no plate has."""
    name = parse_well(well)
    return (ROWS.index(name[:-2]), int(name[-2:]) - 1) if name else (-1, -1)


def places_in(names: Sequence[str]) -> list[Place]:
    """Guess the well and the site from each name of the images of one folder or file.

    "E14" and "P7" may as well be ages. So a well counts only if a site or the word "well" comes
    with it, or if all the names have one, and those look like a plate's.
    """
    matches = [_well_in(name) for name in names]
    rows = {match["row"] for match in matches if match}
    several = len(rows) > 1 and rows != {"E", "P"}
    plate = all(match and (several or _OF_96.fullmatch(match[0])) for match in matches)
    places = []
    for name, match in zip(names, matches, strict=True):
        if match and (plate or match["site"] or match["word"]):
            site = match if match["site"] else _SITE_ALONE.search(name, match.end())
            places.append(place_from(match.groupdict() | {"site": site and site["site"]}))
        else:
            places.append(Place())
    return places


def _well_in(name: str) -> re.Match[str] | None:
    found = [one for one in _IN_A_NAME.finditer(name) if 0 < int(one["column"]) <= _COLUMNS]
    found = [one for one in found if one["site"] or one["word"]] or found
    found = [one for one in found if len(one["column"]) == 2] or found
    return found[0] if len(found) == 1 else None
