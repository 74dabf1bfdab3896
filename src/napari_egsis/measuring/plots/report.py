"""The plots that a report shows."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_egsis.io.folders.wells import well_position
from napari_egsis.measuring.fields import OK
from napari_egsis.measuring.plots.courses import time_plot
from napari_egsis.measuring.plots.plate import heat_map
from napari_egsis.measuring.plots.plot import Look, Plot, picture_of
from napari_egsis.measuring.plots.points import box_plot, scatter_plot
from napari_egsis.measuring.pooling import measurements_of
from napari_egsis.measuring.summaries import Summaries
from napari_egsis.measuring.tracks import has_tracks

_MOST_LINKS, _POINT = 400, 0.018
"""Only so many points of a plot get links, each as wide as this share of the picture."""
_SIZES = ("area", "volume")
_OWN = re.compile("_count$|ratio")
_BUILT_IN = (
    *("area", "volume", "perimeter", "surface", "equivalent_diameter", "axis_", "eccentricity"),
    *("circularity", "sphericity", "solidity", "feret", "skeleton", "width", "neighbor"),
    *("intensity_", "pixels", "probability", "share"),
)


class Link(NamedTuple):
    """A rectangle of a picture, in percent of its size, that leads to row `image` of the images."""

    left: float
    top: float
    width: float
    height: float
    image: int
    text: str
    """What the rectangle stands for, such as "B03: 0.25". It is plain text, and not escaped."""


class ReportPlot(NamedTuple):
    title: str
    svg: bytes
    links: list[Link]


def report_plots(summaries: Summaries) -> list[ReportPlot]:
    """Heat maps and box plots of the main readouts, and a scatter plot of the objects.

    Show each as an `img`, in which an SVG can run nothing, with an empty `a` over each link:

        <div style="position: relative; width: fit-content">
        <img style="display: block" alt="{{ title }}"
             src="data:image/svg+xml;base64,{{ svg | base64 }}">
        {% for l in links %}<a href="#image-{{ l.image }}" title="{{ l.text }}"
           style="position: absolute; left: {{ l.left }}%; top: {{ l.top }}%;
                  width: {{ l.width }}%; height: {{ l.height }}%"></a>{% endfor %}
        </div>

    `image` counts the rows of `summaries.images` from 0. In a time-lapse, it is the first row of
    its image. A well leads to its first image that has a result.
    """
    return list(_plots(summaries))


def readouts(summaries: Summaries) -> list[str]:
    """The columns of the images and wells that most likely answer an assay, best first."""
    images = summaries.images
    shares = [name for name in images if name.startswith("share_")]
    if "count" not in images:
        return shares
    rarest_first = sorted(shares, key=lambda name: images[name].fillna(0).sum())[:-1]
    own = [
        f"{'mean' if name.endswith('_count') else 'median'}_{name}"
        for name in own_measurements(summaries)
    ]
    return [*rarest_first[:2], *own[:2], "count"]


def own_measurements(summaries: Summaries) -> list[str]:
    """The objects' columns that the user has added: ratios, and counts of children."""
    names = [n for n in measurements_of(summaries.objects) if n not in summaries.map_columns]
    return [n for n in names if _OWN.search(n) or not any(part in n for part in _BUILT_IN)]


def first_image(images: pd.DataFrame, well: str) -> int:
    """The row of a well's first image that has a result, or else of its first."""
    rows = np.flatnonzero(images["well"] == well)
    return int(rows[np.argmax(images["status"].to_numpy()[rows] == OK)])


def _plots(summaries: Summaries) -> Iterator[ReportPlot]:
    look, objects, images = Look(summaries.unit), summaries.objects, summaries.images
    wells, timed = summaries.wells, "frame" in images
    by = [name for name in summaries.map_columns if 1 < wells[name].nunique() < len(wells)][:2]
    pooled, noun = (wells, "well") if len(wells) else (images, "image")
    columns, when = readouts(summaries)[:4], ""
    if timed:
        for column in columns:
            plot = time_plot(pooled, column, by[0] if by else noun, look)
            yield _shown(f"{column} of each {noun} over time", plot, pooled, column, images)
        if "id" in objects and has_tracks(objects):
            classes = "class" if "class" in objects and objects["class"].nunique() > 1 else None
            for column in own_measurements(summaries)[:2] or list(objects.filter(_SIZES))[:1]:
                plot = time_plot(objects, column, by[0] if by else classes, look)
                yield _shown(f"{column} of each track over time", plot, objects, column, images)
        pooled, when = pooled[pooled["frame"] == 0], ", in frame 0"
        objects = objects[objects["frame"] == 0] if "frame" in objects else objects
    for column in columns if len(pooled) > 1 else ():
        if len(wells) and any(well_position(well)[0] >= 0 for well in wells["well"]):
            plot = heat_map(pooled, column, look)
            yield _shown(f"{column} of each well{when}", plot, pooled, column, images)
        for name in by:
            plot = box_plot(pooled, column, name, look)
            yield _shown(f"{column} of the wells by {name}{when}", plot, pooled, column, images)
    size = next((name for name in _SIZES if name in objects), None)
    if "count" not in images or not (size and len(objects)):
        return
    own, group = own_measurements(summaries), noun if noun in objects else None
    for column in own[:2] or [size]:
        plot = box_plot(objects, column, group, look)
        yield _shown(f"{column} of the objects by {noun}{when}", plot, objects, column, images)
    others = own + [name for name in objects if name.startswith("intensity_mean")]
    if others:
        color = "class" if "class" in objects and objects["class"].nunique() > 1 else group
        plot = scatter_plot(objects, size, others[0], color, look)
        yield _shown(f"{others[0]} against {size}{when}", plot, objects, others[0], images)


def _shown(
    title: str, plot: Plot, table: pd.DataFrame, column: str, images: pd.DataFrame
) -> ReportPlot:
    svg, middles, links = picture_of(plot.figure, "svg"), plot.places(), []
    width, height = plot.figure.get_size_inches()
    sizes = np.full_like(middles, _POINT) * (1, width / height)
    chosen = np.arange(len(middles))
    if plot.cells:
        sizes = 2 * np.abs(plot.places((0.5, 0.5)) - middles)
    elif len(chosen) > _MOST_LINKS:  # A reader asks about the points that stand apart.
        _, cells, counts = np.unique(
            middles // sizes, axis=0, return_inverse=True, return_counts=True
        )
        chosen = np.argsort(counts[cells.ravel()], kind="stable")[:_MOST_LINKS]
    key = "image" if "image" in table else "well" if "well" in table else None
    starts = {name: row for row, name in reversed(list(enumerate(images["image"])))}
    names, values = (table[one].iloc[plot.rows[chosen]] for one in (key or column, column))
    for place, name, value in zip(chosen, names, values, strict=True):
        name = name if key else images["image"].iloc[0]
        image = starts[images["image"].iloc[first_image(images, name)] if key == "well" else name]
        box = (100 * np.array([*(middles[place] - sizes[place] / 2), *sizes[place]])).round(2)
        text = f"{name}: {'no value' if pd.isna(value) else format(value, '.6g')}"
        links.append(Link._make([*box.tolist(), image, text]))
    return ReportPlot(title, svg, links)
