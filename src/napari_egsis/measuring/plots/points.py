"""Scatter plots and box plots, in which each point is a row of a table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.measuring.plots.categories import categories_of, colors_for
from napari_egsis.measuring.plots.plot import FONT, ON_PAPER, TEXT, Look, Plot, short
from napari_egsis.measuring.pooling import numbers_of

_SAMPLE, _CELLS = 10_000, 150
"""Of more rows, a sample is drawn, and one row from each cell of a grid, which keeps outliers."""
VECTOR_POINTS, _MOST_CATEGORIES = 2000, 10_000
_HALF_BOX = 0.35


def scatter_plot(
    table: pd.DataFrame, x: str, y: str, color: str | None = None, look: Look = ON_PAPER
) -> Plot:
    """A point for each row that has both values, colored by the categories of `color`."""
    points, axes = (
        np.column_stack([checked_numbers(table, x), checked_numbers(table, y)]),
        look.axes(),
    )
    codes, names = checked_categories(table, color)
    palette = colors_for(len(names))
    rows = _draw_points(axes, points, palette, codes, look)
    if color:
        dots = [Line2D([], [], color=one, marker="o", linestyle="") for one in palette]
        look.legend(axes, list(zip(names, dots, strict=True)), color)
    axes.set_xlabel(look.label(x), color=look.ink, **TEXT)
    axes.set_ylabel(look.label(y), color=look.ink, **TEXT)
    return Plot(axes.figure, points[rows], rows)


def box_plot(
    table: pd.DataFrame, column: str, by: str | None = None, look: Look = ON_PAPER
) -> Plot:
    """A box for each category of `by`, over its points. Boxes are of all rows, drawn or not.

    A box spans the quartiles, with a line at the median. Its whiskers reach the farthest values
    within 1.5 times its height.
    """
    values, (codes, names), axes = (
        checked_numbers(table, column),
        checked_categories(table, by),
        look.axes(),
    )
    places = np.arange(len(names))
    spread = np.random.default_rng(0).uniform(-0.6, 0.6, len(values)) * _HALF_BOX
    points = np.column_stack([codes + spread, values])
    rows = _draw_points(axes, points, colors_for(1), 0 * codes, look)
    lowest, low, median, high, highest = box_statistics(values, codes, len(names))
    left, right, pen = places - _HALF_BOX, places + _HALF_BOX, 1 if len(names) < 50 else 0.4
    corners = np.array([(left, low), (right, low), (right, high), (left, high)]).transpose(2, 0, 1)
    boxes = PolyCollection(
        list(corners[~np.isnan(low)]), facecolor="none", edgecolor=look.ink, lw=pen
    )
    axes.add_collection(boxes)
    axes.hlines(median, left, right, look.ink, linewidth=2 * pen)
    for start, stop in ((lowest, low), (high, highest)):
        axes.vlines(places, start, stop, look.ink, linewidth=pen)
    labels = [short(name, int(8 * look.size[1])) for name in names]
    room = 72 * 0.8 * look.size[0] / FONT
    upright = 0.7 * max(map(len, labels), default=0) * len(names) > room
    step = 1 + int(1.3 * len(names) / room)
    axes.set_xticks(places[::step], labels[::step], rotation=90 * upright, **TEXT)
    axes.set_xlim(-0.6, max(len(names), 1) - 0.4)
    axes.set_xlabel(short(by or ""), color=look.ink, **TEXT)
    axes.set_ylabel(look.label(column), color=look.ink, **TEXT)
    return Plot(axes.figure, points[rows], rows)


def box_statistics(values: Array, codes: Array, count: int) -> tuple[Array, ...]:
    """Each category's lower whisker, three quartiles and upper whisker. NaN is ignored."""
    if not len(values):
        return (np.full(count, np.nan),) * 5
    keys = pd.Categorical.from_codes(codes, pd.RangeIndex(count))
    quartiles = pd.Series(values).groupby(keys, observed=False).quantile([0.25, 0.5, 0.75])
    low, median, high = quartiles.to_numpy().reshape(count, 3).T
    reach = 1.5 * (high - low)
    inside = (values >= (low - reach)[codes]) & (values <= (high + reach)[codes])
    near = pd.Series(values).where(inside).groupby(keys, observed=False)
    return (
        np.fmin(near.min().to_numpy(), low),
        low,
        median,
        high,
        np.fmax(near.max().to_numpy(), high),
    )


def checked_numbers(table: pd.DataFrame, column: str) -> Array:
    if column not in table or table[column].dtype.kind not in "biuf":
        raise InputError(f"The table has no column of numbers named {column}. Choose another.")
    return numbers_of(table[column])


def checked_categories(table: pd.DataFrame, column: str | None) -> tuple[Array, list[str]]:
    if not column:
        return np.zeros(len(table), np.intp), ["all"]
    if column not in table or table[column].nunique() > _MOST_CATEGORIES:
        raise InputError(f"The table has no column of categories named {column}. Choose another.")
    return categories_of(table[column])


def _draw_points(axes: Any, points: Array, palette: Array, codes: Array, look: Look) -> Array:
    """Draw the rows in a random order, so that no category hides another, and return them."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(points).any(axis=1)))
    if (count := len(rows)) > _SAMPLE:
        x, y = (((v - v.min()) / (np.ptp(v) or 1) * _CELLS).astype(int) for v in points[rows].T)
        first = ~pd.Series(x * (_CELLS + 1) + y).duplicated().to_numpy()
        rows = rows[first | (np.arange(count) < _SAMPLE)]
    if len(rows) < count or not count:
        note = f"{len(rows):,} of {count:,} points are drawn" if count else "There are no values"
        axes.set_title(note, loc="right", color=look.ink, pad=2, **TEXT)
    size = float(np.clip(400 / np.sqrt(len(rows) + 1), 3, 24))
    style = {"alpha": 0.75, "linewidths": 0, "rasterized": len(rows) > VECTOR_POINTS}
    axes.scatter(*points[rows].T, size, palette[codes[rows]], **style)
    return rows
