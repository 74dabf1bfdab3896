"""The values of a column as categories, in the order that a reader expects."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from napari_egsis.core.arrays import Array

NO_VALUE = "(none)"
_COLORS = ("#2b8cd0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a6fdf", "#a6761d")
_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_AMOUNT = re.compile(r"(\d*[.,]?\d+) ?(?:([pnuµμm]?)(?=[Mg]\b|mol))?")


def categories_of(column: pd.Series) -> tuple[Array, list[str]]:
    """Each row's category, and their names. Rows without a value come last.

    Numbers in a text are ordered by their size, so "500 nM" comes before "2 µM" and "10 µM".
    """
    codes, values = pd.factorize(column)
    key = float if column.dtype.kind in "biuf" else _natural
    order = sorted(range(len(values)), key=lambda place: key(values[place]))
    names = [f"{v:.12g}" if isinstance(v, float) else str(v) for v in values.take(order).tolist()]
    ranks = np.append(np.argsort(order), len(order))
    return ranks[codes], names + [NO_VALUE] * bool((codes < 0).any())


def colors_for(count: int) -> Array:
    """RGBA colors that stand out on both white and dark grey."""
    if count <= len(_COLORS):
        return to_rgba_array(_COLORS)[:count]
    return colormaps["turbo"](np.linspace(0.08, 0.92, count))


def _natural(value: Any) -> list[Any]:
    parts = _AMOUNT.split(str(value))
    key: list[Any] = [parts[0].casefold()]
    for number, prefix, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        key += [float(number.replace(",", ".")) * _PREFIXES[prefix or ""], text.casefold()]
    return key
