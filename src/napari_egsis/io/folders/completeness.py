"""Which files an image should have, and which it lacks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from napari_egsis.io.folders.meanings import usual_step
from napari_egsis.io.folders.tokens import AXIS_WORDS, Certainty, Name, Token

Names = dict[Path, Name]
"""Those of one image's files."""
Values = dict[Any, Token]
"""The tokens of one axis, by their values."""
_NAMED = 3
_A_DATE = 1e9
"""More seconds than these count from 1970."""


class Expected:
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
        """In their order. Those that the image lacks are another image's, or made up."""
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
        # Another file's spelling of a channel keeps the table's columns together.
        spelt = {key: t for key, t in own.items() if t.text.lower() != every[key].text.lower()}
        known = every | spelt if first.axis == "C" else own
        ordered = sorted(wanted, key=lambda value: (isinstance(value, str), value))
        return {value: known.get(value, first._replace(text=str(value))) for value in ordered}

    def seconds(self, frames: list[Token]) -> tuple[float, ...]:
        """The times in the frames' names. Dates count from the folder's first."""
        if not (frames and frames[0].timed):
            return ()
        start = min(self._values[frames[0].family])
        return tuple((token.number or 0) - start * (start > _A_DATE) for token in frames)


def _plate_of(files: Names) -> str:
    """The first word of their names, unless that is a well."""
    name = next(iter(files.values()))
    word = re.split(r"[_ ]", name.title)[0]
    return "" if re.fullmatch(r"[A-Pa-p]\d\d?", word) else word


def gaps_in(axes: dict[str, Values], found: Mapping[tuple[Any, ...], list[Path]]) -> str:
    """What keeps the files from making a whole image."""

    def spoken(cell: tuple[Any, ...], among: Sequence[str]) -> str:
        tokens = (axes[axis][value] for axis, value in zip(among, cell, strict=True))
        return ", ".join(f"{AXIS_WORDS[token.axis]} {token.text}" for token in tokens)

    for cell, paths in found.items():
        if len(paths) > 1:
            twins = " and ".join(path.name for path in paths[:_NAMED])
            return f"{twins} are both its {spoken(cell, list(axes))}. Remove one."
    missing = [
        spoken((value,), axis)
        for i, (axis, values) in enumerate(axes.items())
        for value in values.keys() - {cell[i] for cell in found}
    ]
    if not missing:
        cells = (cell for cell in product(*axes.values()) if cell not in found)
        missing = [spoken(cell, list(axes)) for cell in cells]
    more = f", and {len(missing) - _NAMED} more" * (len(missing) > _NAMED)
    return (
        f"It has no file for {'; '.join(sorted(missing)[:_NAMED])}{more}. Add what is missing or, "
        "if the files are grouped wrongly, give a pattern for their names."
    ) * bool(missing)


def _values_in(files: Names, axis: str) -> Values:
    return {t.value: t for name in files.values() for t in name.tokens if t.axis == axis}
