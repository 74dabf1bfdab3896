"""What all plots share: their look, the row under a click, and saving."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, writing
from napari_egsis.measuring.columns import unit_of
from napari_egsis.measuring.pooling import PERCENTILES
from napari_egsis.measuring.tracks import TIMED
from napari_egsis.measuring.units import LITRES, length_of

FONT = 8
TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT}
"""With these properties, a user's "$" starts no formula."""
_REACH = 10 / 96
"""How far from a point a click still hits it, in inches."""
_SAVED_DPI = 200


@dataclass(frozen=True)
class Look:
    """The size in inches, the colors, and the table's `unit` for the axes' labels."""

    unit: str = ""
    size: tuple[float, float] = (6.0, 3.8)
    ink: str = "#1c1c1c"
    paper: str = "#ffffff"
    time_unit: str = ""
    """The unit of the times in a table of tracks, such as "s"."""

    def axes(self) -> Any:
        """The only axes of a new figure."""
        figure = Figure(self.size, facecolor=self.paper, layout="constrained")
        FigureCanvasAgg(figure)
        axes = figure.add_subplot(facecolor=self.paper)
        axes.tick_params(colors=self.ink, labelsize=FONT, which="both")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(self.ink)
        return axes

    def label(self, column: str) -> str:
        """A column's name with its unit, such as "median_area (µm²)"."""
        measure = column.removeprefix("mean_").removeprefix("median_").removeprefix("searched_")
        measure = "equivalent_diameter" if column in PERCENTILES else measure
        in_litres = measure == "volume" and self.unit in LITRES
        unit = self.unit if in_litres else self.unit and unit_of(measure, length_of(self.unit))
        if column in ("path_length", "displacement", "speed"):
            unit = self.unit and unit_of("perimeter", length_of(self.unit))
        if column == "speed":
            unit = unit and self.time_unit and f"{unit}/{self.time_unit}"
        elif column in TIMED:
            unit = self.time_unit
        return short(column, 48) + f" ({unit})" * bool(unit)

    def legend(self, axes: Any, keys: list[tuple[str, Any]], title: str = "") -> None:
        """A legend at the right, of as many of the names and their artists as there is room for."""
        blank, room = Line2D([], [], linestyle=""), max(int(6 * self.size[1]) - 1, 3)
        keys = [(title, blank)] * bool(title) + keys
        if len(keys) > room:
            keys = [*keys[: room - 1], (f"and {len(keys) - room + 1:,} more", blank)]
        names, handles = zip(*keys, strict=True)
        style = {"frameon": False, "fontsize": FONT, "labelspacing": 0.25, "handletextpad": 0.3}
        # matplotlib would leave out a name that starts with "_", so the names are set afterwards.
        legend = axes.figure.legend(handles, ["a"] * len(keys), loc="outside right center", **style)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=short(name), color=self.ink, **TEXT)


ON_PAPER = Look()


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, and the row of the table that each of its points or wells stands for."""

    figure: Figure
    points: Array
    """The (x, y) of each point or well, in the coordinates of the first axes."""
    rows: Array
    """Each point's position in the table."""
    cells: bool = False
    """Whether each point is the middle of a square of side 1."""
    links: Array | None = None
    """The two points at the ends of each piece of line, as (2, count). A click there hits one."""

    def places(self, offset: tuple[float, float] = (0, 0)) -> Array:
        """The points of the drawn figure, as shares of its width and height from its top left."""
        pixels = self.figure.axes[0].transData.transform(self.points + offset)
        return (0, 1) + pixels / self.figure.bbox.size * (1, -1)

    def row_at(self, x: float, y: float) -> int | None:
        """The row at a place of the drawn figure, which is given as in `places`."""
        if not len(self.rows):
            return None
        if self.links is not None:
            return self._row_on_line(self.links, x, y)
        apart = np.abs(self.places() - (x, y))
        if self.cells:
            distances = (apart / np.abs(self.places((0.5, 0.5)) - self.places())).max(axis=1)
        else:
            distances = np.hypot(*(apart * self.figure.get_size_inches()).T) / _REACH
        return int(self.rows[distances.argmin()]) if distances.min() <= 1 else None

    def _row_on_line(self, links: Array, x: float, y: float) -> int | None:
        """The row at the nearer end of the nearest piece of line."""
        start, stop = ((self.places() - (x, y)) * self.figure.get_size_inches())[links]
        along = stop - start
        share = np.clip(-(start * along).sum(axis=1) / ((along**2).sum(axis=1) + 1e-12), 0, 1)
        distances = np.hypot(*(start + share[:, None] * along).T)
        best = distances.argmin()
        row = self.rows[links[int(share[best] > 0.5), best]]
        return int(row) if distances[best] <= _REACH else None


def short(text: str, longest: int = 24) -> str:
    """The text on one line, with its middle left out if it is too long for a label."""
    text, half = " ".join(text.split()), longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def picture_of(figure: Figure, kind: str, dpi: float = _SAVED_DPI) -> bytes:
    """The figure as a file of the kind "svg" or "png"."""
    out, metadata = io.BytesIO(), {"Date": None} if kind == "svg" else {"Software": None}
    figure.savefig(out, format=kind, dpi=dpi, metadata=metadata, facecolor=figure.get_facecolor())
    return out.getvalue()


def save_plot(figure: Figure, path: PathLike) -> None:
    """Write a figure as SVG or PNG, as the path ends."""
    if (ending := Path(path).suffix.lower()) not in (".svg", ".png"):
        raise InputError(f"{path} cannot be written: a plot's name must end in .svg or .png.")
    picture = picture_of(figure, ending[1:])
    with writing(path) as file:
        file.write(picture)
