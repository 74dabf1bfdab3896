"""A heat map of the plate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import ROWS, well_position
from napari_egsis.measuring.fields import FAILED, PARTLY_FAILED
from napari_egsis.measuring.plots.categories import categories_of, colors_for
from napari_egsis.measuring.plots.plot import FONT, ON_PAPER, TEXT, Look, Plot
from napari_egsis.measuring.pooling import numbers_of

_PLATES = ((8, 12), (16, 24), (32, 48))
"""A few wells may as well be a corner of a plate of 96, so no plate is drawn smaller."""
_SQUARE = 0.45 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_GREY, _RED = "#909090", "#e5484d"


def heat_map(wells: pd.DataFrame, column: str, look: Look = ON_PAPER) -> Plot:
    """A square per well, colored by any column. `wells` must have one row per well.

    A well without an image is an outline, one without a value is grey, and a failed one has a
    cross. A well whose value is 0 has a ring, since its color hardly differs from a low value's.
    """
    if wells["well"].duplicated().any():
        raise InputError("A heat map shows one value for each well. Choose one frame or class.")
    places = np.array([well_position(well)[::-1] for well in wells["well"]]).reshape(-1, 2)
    rows = np.flatnonzero(places[:, 0] >= 0)
    if not len(rows):
        raise InputError("There is no plate to show, since the name of no image gives a well.")
    wells, places, axes = wells.iloc[rows], places[rows], look.axes()
    height, width = next(one for one in _PLATES if (places < one[::-1]).all())
    keys: list[tuple[str, Patch | Line2D]] = []
    categories = []
    if wells[column].dtype.kind in "iuf":
        values = numbers_of(wells[column])
        known, zero = ~np.isnan(values), values == 0
        scale = ScalarMappable(_range(values[known]), colormaps["viridis"])
        colors = scale.to_rgba(values)
        if known.any():
            bar = axes.figure.colorbar(scale, ax=axes, pad=0.02, shrink=0.7)
            bar.ax.tick_params(colors=look.ink, labelsize=FONT)
            bar.outline.set_visible(False)
    else:
        codes, names = categories_of(wells[column])
        known, zero = wells[column].notna().to_numpy(), np.zeros(len(rows), bool)
        palette = colors_for(len(names))
        colors = palette[codes]
        categories = [(names[n], Patch(color=tuple(palette[n]))) for n in np.unique(codes[known])]
    status = np.asarray(wells.get("status", np.full(len(rows), "")))
    colors[~known] = to_rgba_array(_GREY)
    colors[~known & (status == FAILED)] = 0
    every = np.indices((width, height)).reshape(2, -1).T
    outline: dict[str, Any] = {"facecolor": "none", "edgecolor": _GREY, "linewidth": 0.4}
    axes.add_collection(PolyCollection(every[:, None] + _SQUARE, **outline))
    axes.add_collection(PolyCollection(places[:, None] + _SQUARE, facecolors=colors))
    side = 72 * min(look.size[0] / width, look.size[1] / height) * 0.3
    for name, chosen, marker, color, ink in (
        ("zero", zero, "o", "white", look.ink),
        ("failed", status == FAILED, "x", _RED, _RED),
        ("some images failed", status == PARTLY_FAILED, "+", _RED, _RED),
    ):
        if chosen.any():
            style: dict[str, Any] = {"marker": marker, "linestyle": "", "fillstyle": "none"}
            axes.plot(*places[chosen].T, color=color, markersize=side, **style)
            keys.append((name, Line2D([], [], color=ink, **style)))
    if (~known & (status != FAILED)).any():
        keys.append(("no value", Patch(color=_GREY)))
    if len(rows) < len(every):
        keys.append(("no image", Patch(**outline)))
    if keys or categories:
        look.legend(axes, [*keys, *categories])
    step = max(1, round(height / (5 * look.size[1]) + 0.3), round(width / (2.5 * look.size[0])))
    axes.set_xticks(range(0, width, step), map(str, range(1, width + 1, step)))
    axes.set_yticks(range(0, height, step), ROWS[:height:step])
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal", anchor="E")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(look.label(column), color=look.ink, pad=3, **TEXT)
    return Plot(axes.figure, places.astype(float), rows, cells=True)


def _range(values: np.ndarray) -> Normalize:
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    return Normalize(low, high) if low < high else Normalize(min(low, 0), max(high, 0) + (not high))
