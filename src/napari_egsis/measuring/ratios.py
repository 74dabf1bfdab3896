"""Columns that are the ratio of two others."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Ratios = Mapping[str, tuple[str, str]]
"""Each new column's name, with the columns of its numerator and its denominator."""


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotients, which are NaN where the denominator is zero or either value is missing."""
    above, below = np.asarray(numerator, float), np.asarray(denominator, float)
    with np.errstate(all="ignore"):
        quotients = above / below
    return np.where(np.isfinite(quotients), quotients, np.nan)


def add_ratios(table: "pd.DataFrame", ratios: Ratios) -> None:
    """Append a column for each ratio. A ratio may use those before it."""
    if not isinstance(ratios, Mapping):
        raise InputError(f"ratios must be like {{'name': ('area', 'perimeter')}}, not {ratios!r}.")
    for name, pair in ratios.items():
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(
                f"The ratio {name!r} needs the names of two columns, such as "
                f"('area', 'perimeter'), not {pair!r}."
            )
        if name in table:
            raise InputError(f"The table already has a column {name!r}. Name the ratio otherwise.")
        numbers = [column for column in table if table[column].dtype.kind in "uif"]
        for column in pair:
            if column not in numbers:
                raise InputError(
                    f"The ratio {name!r} needs {column!r}, which is no column of numbers. "
                    f"Choose from: {', '.join(map(str, numbers))}."
                )
        table[name] = ratio(table[pair[0]].to_numpy(), table[pair[1]].to_numpy())


def parse_ratios(texts: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Read ratios that are written as NAME=COLUMN/COLUMN."""
    ratios: dict[str, tuple[str, str]] = {}
    for text in texts:
        name, _, quotient = (part.strip() for part in text.partition("="))
        columns = [column.strip() for column in quotient.split("/")]
        if not name or len(columns) != 2 or not all(columns):
            raise InputError(
                f"{text!r} is no ratio. Write NAME=COLUMN/COLUMN, as in "
                "aspect=axis_major_length/axis_minor_length."
            )
        if name in ratios:
            raise InputError(f"Two ratios are named {name!r}. Give each its own name.")
        ratios[name] = (columns[0], columns[1])
    return ratios
