"""The one view of a project's image that steps and exports read."""

import math
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import dask.array
import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.frames import Frame
from napari_egsis.io.painted_on import image_entry
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.io.source.units import TIMES
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import Pixels, ProjectImage, Shapes
from napari_egsis.project.storage.references import load


@dataclass(frozen=True)
class Channels:
    """The channels that one layer or file gives to an image."""

    name: str
    pixels: Pixels
    names: tuple[str, ...]
    rgb: bool

    @classmethod
    def of(cls, image: ProjectImage) -> Self:
        names = tuple(image.notes.get("channel_names", ()))
        return cls(image.name, image.pixels, names, image.options.get("rgb", False))

    def level(self, grid: Grid) -> Any:
        """The numpy or dask array of the grid's level. The file is read if it has not been."""
        while (levels := self.pixels.levels) is None:  # Another thread may unload them meanwhile.
            load(self.pixels)
        if self.pixels.partial and (lack := self.pixels.lack(grid)):
            raise InputError(f"'{self.name}' cannot be read. {lack}")
        return sliceable(levels[grid.level])


@dataclass(frozen=True)
class LazyImage:
    """An image with its axes and pixel size, frozen so that another thread can read it."""

    name: str = field(compare=False)
    channels: tuple[Channels, ...]
    shapes: Shapes
    """The shape of each level."""
    geometry: Geometry
    """The geometry of the whole image at full resolution."""

    @classmethod
    def of(cls, annotation: Annotation) -> Self:
        image, channels = annotation.image, tuple(map(Channels.of, annotation.images))
        return cls(image.name, channels, image.shapes, image.geometry(annotation.grid.channel_axis))

    def __deepcopy__(self, _memo: Any) -> Self:
        """A layer may hold one in its notes, and a duplicate of the layer needs no copy."""
        return self

    @property
    def revision(self) -> Hashable:
        """A value that changes when the arrays are replaced."""
        return tuple(one.pixels.id for one in self.channels)

    @property
    def rgb(self) -> bool:
        return len(self.channels) == 1 and self.channels[0].rgb

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The names that the file gives. Channels from several layers have none."""
        return self.channels[0].names if len(self.channels) == 1 else ()

    def sampled(self, grid: Grid) -> Geometry:
        """The geometry of the pixels on a grid, with all the image's axes."""
        factors = np.divide(self.shapes[0], self.shapes[grid.level]).tolist()
        return self.geometry.sampled(factors, [start for start, _ in grid.window])

    def spacing(self, part: Grid) -> tuple[float, ...]:
        """A pixel's length along each axis of a part. Frames lie as far apart as columns."""
        geometry = self.sampled(part).uniform()
        axes = [geometry.axes[a] for a in part.space]
        steps = [None if axis.unit in TIMES else axis.step for axis in axes]
        return tuple(step or geometry.spacing[-1] for step in steps)

    def checksum(self, part: Grid) -> str:
        """Arrays in memory can be edited in place without any event, so their values are summed."""
        levels = (one.level(part) for one in self.channels)
        arrays = (level[part.slices] for level in levels if type(level) is np.ndarray)
        sums = [f"{zlib.crc32(np.ascontiguousarray(a).data):08x}" for a in arrays]
        steps = (f"{step:.6g}" for step in self.spacing(part))
        return " ".join([str(len(self.channels)), *sums, *steps])

    def pixels(self, grid: Grid) -> Any:
        """The pixels on a grid as (channel, *space). They stay lazy if the image is."""
        views = [grid.view(one.level(grid)) for one in self.channels]
        in_memory = all(isinstance(view, np.ndarray) for view in views)
        return views[0] if len(views) == 1 else (np if in_memory else dask.array).concatenate(views)

    def read(self, part: Grid, channels: str = "") -> Array:
        """All or some `channels` of a plane or a volume as (channel, *space), in memory."""
        check_size("The region to segment", math.prod(part.shape))
        try:
            return with_channels(np.asarray(self.pixels(part)), 0, channels, self.channel_names)
        except OSError as error:
            raise InputError(f"The image's data cannot be read: {error}") from error

    def frame(self, part: Grid, *, in_memory: bool = False) -> Frame:
        """A plane or a volume as a classifier takes it."""
        pixels, geometry = self.read(part) if in_memory else self.pixels(part), self.sampled(part)
        axes = [geometry.axes[a] for a in part.space]
        space = (
            Axis(name) if axis.unit in TIMES else axis.renamed(name, stated=True)
            for name, axis in zip("ZYX"[-len(axes) :], axes, strict=True)
        )
        pixels = pixels[:, None] if pixels.ndim == 3 else pixels
        return Frame(f"'{self.name}'", pixels, Geometry(tuple(space)), self.rgb, self.channel_names)

    def source(self, grid: Grid) -> Source:
        """The pixels on a grid with their geometry, as the readers give an image."""
        blank, geometry = np.broadcast_to(np.uint8(0), (1, *grid.space_shape)), self.sampled(grid)
        pixels = self.pixels(grid) if self.channels else blank
        axes = [a for a in grid.axes if a != grid.channel_axis]
        return Source(
            (pixels[:, *(None if a in grid.fixed else slice(None) for a in axes)],),
            geometry.with_axes([Axis("C"), *(geometry.axes[a] for a in axes)]),
            self.rgb,
            self.channel_names,
        )

    def labelled(self, grid: Grid, labels: Any) -> Source:
        """Labels on a grid, with the image's axes and calibration."""
        geometry = self.sampled(grid)
        return Source((labels,), geometry.with_axes(geometry.axes[a] for a in grid.axes))

    def painted_on(self, grid: Grid, seeds: Array, corner: Sequence[int]) -> dict[str, Any]:
        """The entry by which saved seeds know this image, or nothing if it cannot be read whole."""
        finest = replace(grid, level=0, window=tuple((0, n) for n in self.shapes[0]))
        try:
            arrays = [one.level(finest) for one in self.channels]
        except InputError:
            return {}
        stroke = np.add(np.unravel_index(np.argmax(seeds), seeds.shape), corner)
        at = [
            int(stroke[grid.axes.index(a)]) * self.shapes[0][a] // self.shapes[grid.level][a]
            for a in grid.space[-2:]
        ]
        with reading(f"'{self.name}'", "an image"):
            return image_entry(arrays, at)


def sliceable(array: Any) -> Any:
    return array if isinstance(array, np.ndarray) else lazy(array)
