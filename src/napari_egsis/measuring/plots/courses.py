"""A measurement over time, with a line for each track, image, well or class."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.measuring.plots.categories import colors_for
from napari_egsis.measuring.plots.plot import ON_PAPER, TEXT, Look, Plot
from napari_egsis.measuring.plots.points import VECTOR_POINTS, checked_categories, checked_numbers
from napari_egsis.measuring.track_index import TrackIndex

_LINES, _EXTREMES = 200, 10
"""Of more lines, a sample is drawn, and the lines that have the highest and the lowest values."""
_UNITS = {"h": 3600, "min": 60, "s": 1}
_SELECTED = "#e6c800"
_SERIES = ("well", "image", "class")


def time_plot(
    table: pd.DataFrame,
    column: str,
    by: str | None = None,
    look: Look = ON_PAPER,
    selected: int | None = None,
) -> Plot:
    """A thin line for each track, and a thick one for the mean of each category of `by`.

    A daughter's line starts at her mother's end. Means are of all rows, drawn or not. In a table
    without ids, each image, well or class has a line. Unless all rows have times, frames are used.
    The line of the row `selected` stands out.
    """
    if "frame" not in table:
        raise InputError("Only a time-lapse can be plotted over time. Choose another plot.")
    values, (codes, names) = checked_numbers(table, column), checked_categories(table, by)
    kept = np.flatnonzero(np.isfinite(values + checked_numbers(table, "frame")))
    own, values, codes = _identities(table).iloc[kept], values[kept], codes[kept]
    (times, label), index, axes = _times(own), TrackIndex(own), look.axes()
    points, palette = np.column_stack([times, values]), colors_for(len(names))

    tracks = _sample(index, values)
    lines = _lines(index, tracks)
    if len(tracks) < len(index) or not len(index):
        noun = "tracks" if "id" in table else "lines"
        note = f"{len(tracks):,} of {len(index):,} {noun} are drawn. Means are of all"
        axes.set_title(
            note if lines else "There are no values", loc="right", color=look.ink, pad=2, **TEXT
        )
    _draw_lines(axes, [points[line] for line in lines], palette[codes[index.first[tracks]]])
    if len(index) > len(np.unique(codes)):  # Otherwise each line is its own mean.
        inks = palette if names[1:] else to_rgba_array(look.ink)
        _draw_means(axes, pd.DataFrame(points), codes, _moments(own, times), inks, look)
    for line in _lines(index, index.track[kept[index.rows] == selected]):
        style: dict[str, Any] = {"marker": "o", "ms": 4, "markevery": list(kept[line] == selected)}
        axes.plot(*points[line].T, color=_SELECTED, lw=1.5, **style)
    if by and len(names) > 1:
        keys = [Line2D([], [], color=one, lw=2) for one in palette]
        look.legend(axes, list(zip(names, keys, strict=True)), by)
    if label == "frame":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(label, color=look.ink, **TEXT)
    axes.set_ylabel(look.label(column), color=look.ink, **TEXT)

    empty = np.zeros((2, 0), np.intp)
    steps = np.hstack(
        [empty, *([line[:-1], line[1:]] if line[1:].size else [line] * 2 for line in lines)]
    )
    rows, links = np.unique(steps, return_inverse=True)
    return Plot(axes.figure, points[rows], kept[rows], links=links.reshape(2, -1))


def _identities(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that say which line a row is on, and when. A pooled table gets ids for that."""
    own = table.filter(["image", "well", "plane", "id", "predecessor", "frame", "time_seconds"])
    if "id" in own:
        return own
    keys = [name for name in _SERIES if name in table]
    return own.assign(
        id=table.groupby(keys, dropna=False, observed=True).ngroup() + 1 if keys else 1
    )


def _times(table: pd.DataFrame) -> tuple[Array, str]:
    """Each row's time, in the largest unit of which three fit the span, and the axis's label."""
    if "time_seconds" not in table or table["time_seconds"].isna().any() or table.empty:
        return table["frame"].to_numpy(float), "frame"
    seconds = table["time_seconds"].to_numpy(float)
    unit = next((name for name, size in _UNITS.items() if np.ptp(seconds) >= 3 * size), "s")
    return seconds / _UNITS[unit], f"time ({unit})"


def _moments(table: pd.DataFrame, times: Array) -> Array:
    """Which rows are averaged together: those of one frame, if the images' frames keep in step.

    Otherwise they are those in one stretch of time, as long as the longest frame interval.
    """
    frames = table["frame"].to_numpy(float)
    spans = pd.Series(times).groupby(frames).agg(["min", "max"]).to_numpy()
    if (spans[:-1, 1] < spans[1:, 0]).all():
        return frames
    source = table["image" if "image" in table else "id"].to_numpy()
    groups = pd.DataFrame({"time": times, "frame": frames}).groupby(source)
    lengths = groups.max() - groups.min()
    interval = (lengths["time"] / lengths["frame"]).max()
    return np.floor((times - times.min()) / interval + 1e-6) if interval > 0 else times


def _sample(index: TrackIndex, values: Array) -> Array:
    """The tracks to draw. They are chosen family by family, so that lines stay connected."""
    if len(index) <= _LINES:
        return np.arange(len(index))
    founders, generation = index.founders()
    lots = np.random.default_rng(0).random(founders.max() + 1)[founders]
    highest, lowest = (
        pick.reduceat(values[index.rows], np.flatnonzero(index.begins))
        for pick in (np.maximum, np.minimum)
    )
    extremes = [one.argsort()[: _EXTREMES // 2] for one in (-highest, lowest)]
    order = pd.unique(np.concatenate([*extremes, np.lexsort((generation, lots))]))
    return order[:_LINES][::-1]


def _lines(index: TrackIndex, tracks: Array) -> list[Array]:
    """The rows along each track, after the last one of its mother."""
    starts = np.append(np.flatnonzero(index.begins), len(index.rows))
    lines = (index.rows[starts[track] : starts[track + 1]] for track in tracks)
    return [
        line if mother < 0 else np.append(index.last[mother], line)
        for line, mother in zip(lines, index.mother[tracks], strict=True)
    ]


def _draw_lines(axes: Any, lines: list[Array], colors: Array) -> None:
    """The more lines there are, the thinner and fainter each is. A lone point is a dot."""
    crowd = np.sqrt(len(lines) or 1)
    alpha, many = float(np.clip(4 / crowd, 0.3, 1)), sum(map(len, lines)) > VECTOR_POINTS
    width = float(np.clip(4 / crowd, 0.6, 1.5))
    axes.add_collection(
        LineCollection(lines, colors=colors, lw=width, alpha=alpha, rasterized=many)
    )
    lone = [number for number, line in enumerate(lines) if len(line) == 1]
    dots = np.reshape([lines[number] for number in lone], (-1, 2))
    axes.scatter(*dots.T, 8, colors[lone], alpha=alpha, linewidths=0)
    axes.autoscale_view()


def _draw_means(
    axes: Any, points: pd.DataFrame, codes: Array, moments: Array, inks: Array, look: Look
) -> None:
    width = 2 if len(inks) < 10 else 1
    rim = [withStroke(linewidth=width + 1.5, foreground=look.paper)]
    for code, own in points.groupby([codes, moments]).mean().groupby(level=0):
        axes.plot(own[0], own[1], color=inks[code], lw=width, path_effects=rim)
