"""Objects with their image, as a value that another thread can measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import dask.array
import numpy as np
import pandas as pd

from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.io.source.matching import lay_over
from napari_egsis.io.source.units import LENGTHS
from napari_egsis.measuring.columns import PIXEL, channel_suffixes, unit_name
from napari_egsis.measuring.table import object_table
from napari_egsis.measuring.tiles import Tick
from napari_egsis.measuring.units import in_pixels
from napari_egsis.project.images import Pixels, Shapes
from napari_egsis.project.storage.references import load

Stack = Literal["volume", "planes", "frames"]
PLACES = {"frame": "T", "plane": "Z"}
"""The columns that tell apart the rows of one id, and their axes."""


@dataclass(frozen=True)
class Channels:
    """Those of one layer."""

    name: str
    pixels: Pixels
    names: tuple[str, ...]
    rgb: bool
    title: str
    """It names their columns among other layers'. If it is empty, they are named as if alone."""

    def read(self, grid: Grid) -> Source:
        """As (channel, *space), and lazy if the layer is. Its file is read if it has not been."""
        if self.pixels.levels is None:
            load(self.pixels)
        if lack := self.pixels.lack(grid):
            raise InputError(f"The intensities of '{self.name}' cannot be measured. {lack}")
        assert self.pixels.levels
        pixels = grid.view(_sliceable(self.pixels.levels[grid.level]))
        return Source((pixels,), Geometry((Axis("C"),)), self.rgb, self.names)


@dataclass(frozen=True)
class Subject:
    """Two are equal if they give the same table. Labels have the last of the image's axes."""

    name: str
    shapes: Shapes
    """Of the image's levels."""
    geometry: Geometry
    """Of the whole image, at full resolution."""
    grid: Grid
    stack: Stack
    channels: tuple[Channels, ...]
    version: Any
    """It changes when the labels, their classes or the caveats do."""
    labels: Callable[[], Any] = field(compare=False)
    class_names: Callable[[], Mapping[int, str]] = field(compare=False)
    remark: str = ""
    """What the user should know of the figures."""
    caveats: Callable[[], list[str]] = field(compare=False, default=list)
    """Why the objects may be outdated or too few. It is for a worker."""
    place: Place = field(default_factory=Place)

    def axis(self, name: str) -> int:
        """Counted from the end, so that it holds for the labels and for the image."""
        return self.geometry.names.index(name) - len(self.geometry.names)

    def span(self, name: str) -> tuple[int, int]:
        """Where the labels start and stop, in their level of the image."""
        return self.grid.window[self.axis(name)] if name in self.geometry.names else (0, 1)

    def start(self, name: str) -> int:
        return self.span(name)[0]

    def length(self, name: str, level: int = 0) -> int:
        return self.shapes[level][self.axis(name)] if name in self.geometry.names else 1

    @property
    def sampled(self) -> Geometry:
        """Of the pixels that the labels cover."""
        factors = np.divide(self.shapes[0], self.shapes[self.grid.level]).tolist()
        return self.geometry.sampled(factors, [start for start, _ in self.grid.window])

    def arranged(self, labels: Any) -> Any:
        """As (T, Z, Y, X), without those of T and Z that have the length one."""
        axes = self.geometry.axes[-len(labels.shape) :]
        labels = _sliceable(labels)[(0,) * (len(labels.shape) - len(axes))]
        source = Source((labels,), self.geometry.with_axes(axes))
        if source.length("C") > 1:
            return lay_over(source, source, "The Labels layer", "its image")
        return source.without_channels().arranged().levels[0]

    def measure(self, tick: Tick, unit: str | None = None) -> pd.DataFrame:
        """Frames, planes and bounding boxes count from the image's corner, and not a region's."""
        parts = [one.read(self.grid) for one in self.channels]
        taken = replace(self, geometry=in_pixels(self.geometry)) if unit == PIXEL else self
        image, names = taken._image(parts), self.class_names()
        table = object_table(
            self.arranged(self.labels()),
            image,
            name=self.name,
            class_names=names or None,
            ndim=3 if self.stack == "volume" else 2,
            unit=unit if unit in LENGTHS else None,
            intensities=bool(self.channels),
            tick=tick,
        )
        if unit_name(taken.geometry) == PIXEL:  # A coarser level's sizes are in the finest's.
            table["unit"] = PIXEL
        for column, name in PLACES.items():
            if column in table:
                table[column] += self.start(name)
            elif image.length(name) == 1 < self.length(name):
                table.insert(list(table).index("id"), column, self.start(name))
        seconds = self.geometry["T"].seconds(self.start("T"))
        if "frame" in table and "time_seconds" not in table and seconds is not None:
            table.insert(list(table).index("frame") + 1, "time_seconds", seconds)
        for column in table.filter(regex="^bbox_"):
            table[column] += self.start(column[-1].upper())
        self.place.add_to(table)
        return self._with_channel_names(table, parts) if len(parts) > 1 else table

    def places(self, table: pd.DataFrame) -> dict[int, Any]:
        """For each axis whose planes or volumes are apart, the index of each row in the labels."""
        return {
            self.axis(name): table[column].to_numpy() - self.start(name)
            for column, name in PLACES.items()
            if column in table
        }

    def _image(self, parts: list[Source]) -> Source:
        """The channels of several layers are only numbered."""
        grid, geometry = self.grid, self.sampled
        axes = [a for a in grid.axes if a != grid.channel_axis]
        arrays = [part.levels[0] for part in parts] or [
            np.broadcast_to(np.uint8(0), (1, *grid.space_shape))
        ]
        joining = np if all(isinstance(one, np.ndarray) for one in arrays) else dask.array
        pixels = joining.concatenate(arrays) if len(arrays) > 1 else arrays[0]
        image = Source(
            (pixels[:, *(None if a in grid.fixed else slice(None) for a in axes)],),
            geometry.with_axes([Axis("C"), *(geometry.axes[a] for a in axes)]),
        )
        if len(parts) == 1:
            return replace(image, rgb=parts[0].rgb, channel_names=parts[0].channel_names)
        return image

    def _with_channel_names(self, table: pd.DataFrame, parts: list[Source]) -> pd.DataFrame:
        """They keep their numbers if their names do not tell them apart."""
        suffixes = [
            f"_{one.title}{suffix * (part.length('C') > 1)}" if one.title else suffix
            for one, part in zip(self.channels, parts, strict=True)
            for suffix in channel_suffixes(part)
        ]
        if len(set(suffixes)) < len(suffixes):
            return table
        numbered = {name: name.rpartition("_") for name in table.filter(regex="^intensity_")}
        return table.rename(
            columns={name: stem + suffixes[int(n) - 1] for name, (stem, _, n) in numbered.items()}
        )


def _sliceable(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else lazy(array)
