"""Which files an image should have, and which it lacks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from napari_egsis.io.folders.meanings import usual_step
from napari_egsis.io.folders.tokens import AXIS_WORDS, Certainty, FileName, Token

Names = dict[Path, FileName]
"""The parsed names of one image's files."""
Values = dict[Any, Token]
"""The tokens of one axis, by their values."""
_MAX_LISTED = 3
_EPOCH_SECONDS = 1e9
"""A time above this many seconds is a date, counted from 1970."""


class ExpectedFiles:
    """The channels, frames and planes that an image should have, going by the whole folder."""

    def __init__(self, values: Mapping[tuple[str, str], Values], groups: list[Names]) -> None:
        self._values = values
        self._panels = {frozenset(_values_in(files, "C")) for files in groups}
        plates = defaultdict(list)
        for files in groups:
            plates[_plate_of(files)].append(_values_in(files, "C"))
        self._plate_channels = {name: set().union(*own) for name, own in plates.items() if own[1:]}
        self._steps = {key: usual_step(list(own)) for key, own in values.items() if key[0] != "C"}

    def along(self, family: tuple[str, str], files: Names, *, in_a_plate: bool) -> Values:
        """The values that an image should have along an axis, in order, with any that it lacks."""
        every, own = self._values[family], _values_in(files, family[0])
        first = next(iter(own.values()))
        if first.certainty == Certainty.STAIN:  # A folder may hold several panels of stains.
            wanted = set().union(*(panel for panel in self._panels if panel >= own.keys()))
        elif first.axis == "C":
            wanted = every.keys() & self._plate_channels.get(_plate_of(files), every.keys())
        elif first.timed or self._steps[family] != 1:
            wanted = set(own)
        else:
            span = range(min(every if in_a_plate else own), max(own) + 1)
            wanted = {*own, *span[: 2 * len(every)]}  # A stray large number must not fill memory.
        # All images spell a channel in the same case, so that it makes one column in a table.
        respelled = {key: t for key, t in own.items() if t.text.lower() != every[key].text.lower()}
        known = every | respelled if first.axis == "C" else own
        ordered = sorted(wanted, key=lambda value: (isinstance(value, str), value))
        return {value: known.get(value, first._replace(text=str(value))) for value in ordered}

    def seconds(self, frames: list[Token]) -> tuple[float, ...]:
        """The times in the frames' names. Dates are counted from the folder's earliest."""
        if not (frames and frames[0].timed):
            return ()
        start = min(self._values[frames[0].family])
        return tuple((token.number or 0) - start * (start > _EPOCH_SECONDS) for token in frames)


def _plate_of(files: Names) -> str:
    """The plate's name: the first word of the files' names, unless that word is a well."""
    name = next(iter(files.values()))
    word = re.split(r"[_ ]", name.title)[0]
    return "" if re.fullmatch(r"[A-Pa-p]\d\d?", word) else word


def missing_files_problem(axes: dict[str, Values], found: Mapping[Any, list[Path]]) -> str:
    """The error message for an image with missing or doubled files. Empty if it is complete."""

    def describe(cell: tuple[Any, ...], among: Sequence[str]) -> str:
        tokens = (axes[axis][value] for axis, value in zip(among, cell, strict=True))
        return ", ".join(f"{AXIS_WORDS[token.axis]} {token.text}" for token in tokens)

    for cell, paths in found.items():
        if len(paths) > 1:
            names = " and ".join(path.name for path in paths[:_MAX_LISTED])
            return f"{names} are both its {describe(cell, list(axes))}. Remove one."
    missing = [
        describe((value,), axis)
        for i, (axis, values) in enumerate(axes.items())
        for value in values.keys() - {cell[i] for cell in found}
    ]
    if not missing:
        cells = (cell for cell in product(*axes.values()) if cell not in found)
        missing = [describe(cell, list(axes)) for cell in cells]
    listed = "; ".join(sorted(missing)[:_MAX_LISTED])
    more = f", and {len(missing) - _MAX_LISTED} more" * (len(missing) > _MAX_LISTED)
    return (
        f"It has no file for {listed}{more}. Add what is missing or, if the files are grouped "
        "wrongly, give a pattern for their names."
    ) * bool(missing)


def _values_in(files: Names, axis: str) -> Values:
    return {t.value: t for name in files.values() for t in name.tokens if t.axis == axis}
