"""An image of a project: its pixels, where they came from, and how they are shown."""

import math
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.io.folders.parts import Parts
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.project.calibration import AS_NOTED, geometry_from, geometry_note, transform_for

Shapes = tuple[tuple[int, ...], ...]
Span = tuple[int, tuple[tuple[int, int], ...] | None]
"""A level, and a window of it or None for all."""


@dataclass(frozen=True)
class Origin:
    """The file that a layer says it came from, which is checked before it is relied on."""

    path: Path
    series: str | None = None
    parts: Parts | None = None

    @classmethod
    def from_plain(cls, values: list[Any]) -> "Origin":
        path, series, *parts = values
        return cls(Path(path), series, *(Parts(*map(tuple, own)) for own in parts))

    def as_plain(self) -> list[Any]:
        parts = [list(map(list, astuple(self.parts)))] if self.parts else []
        return [str(self.path.absolute()), self.series, *parts]


@dataclass(frozen=True)
class Reference:
    """How to read an image from its file, and how to recognise its pixels."""

    path: Path
    series: str | None
    channel: tuple[int, int] | None
    """An axis and an index, if the image is one part of the file. Axes of length one are gone."""
    order: tuple[int, ...]
    """The order of the axes that are left."""
    fingerprint: str
    sha256: str | None
    """The checksum of a small file, whose pixels may differ between decoders."""
    regions: tuple[tuple[Span, str], ...] = ()
    """For a large image, the fingerprint of all the pixels in each annotated region."""
    stamp: tuple[int, int] | None = None
    """The file's size and time of change when it last held those regions. None for a folder."""
    parts: Parts | None = None
    """All the image's files, if their names group them. `path` is the first."""


@dataclass(eq=False)
class Pixels:
    shapes: Shapes
    """The shape of each level, the finest first."""
    dtype: str
    levels: tuple[Any, ...] | None
    """The levels' arrays. None until the file is read, and while it cannot be found."""
    origin: Origin | None = None
    problem: str = ""
    """Why the file could not be read."""
    reference: Reference | None = None
    checked: Any = None
    """The pixels' fingerprint and the file's stamp when `reference` was last worked out."""
    patches: dict[Span, Array] = field(default_factory=dict)
    """The parts of a lazy array that have been stored."""
    partial: bool = False
    """Whether the patches are all that is left of the image."""
    id: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, levels: tuple[Any, ...], origin: Origin | None = None) -> "Pixels":
        shapes = tuple(tuple(map(int, level.shape)) for level in levels)
        return cls(shapes, np.dtype(levels[0].dtype).name, levels, origin)

    @property
    def nbytes(self) -> int:
        """The size of the finest level."""
        return math.prod(self.shapes[0]) * np.dtype(self.dtype).itemsize

    @property
    def file(self) -> Reference | Origin | None:
        """The file that the pixels were read from, if that is known."""
        return self.reference or self.origin

    @property
    def path(self) -> Path | None:
        return self.file.path if self.file else None

    def lack(self, grid: Grid) -> str:
        """Why the pixels on `grid` cannot be read. Empty if they can."""
        if self.levels is None:
            return self.problem or "The image's file has not been read."
        starts, stops = np.array(grid.window).T
        for level, window in self.patches:
            low, high = np.array(window or grid.window).T
            if level == grid.level and (low <= starts).all() and (stops <= high).all():
                return ""
        return "This part of the image was not stored, and it has no file." * self.partial

    def blank(self) -> tuple[Any, ...]:
        """Lazy zeros in place of each level."""
        return tuple(lazy(np.broadcast_to(np.zeros((), self.dtype), s)) for s in self.shapes)


@dataclass(eq=False)
class ProjectImage:
    """Each field is replaced whole, so another thread can save the image while it changes."""

    name: str
    pixels: Pixels
    options: dict[str, Any]
    """Plain values that a napari layer takes: the transform, `rgb`, the contrast and so on."""
    notes: dict[str, Any]
    """What the file said of axes, pixel size and channels."""
    only_trains: bool = False
    """Whether the image is outside a folder opened later, so it trains but gets no result."""

    @classmethod
    def of(cls, source: Source, name: str, origin: Origin | None = None) -> Self:
        """Channels other than red, green and blue come first, where napari gives them a slider."""
        shown = as_shown(source)
        space = shown.without_channels() if shown.rgb else shown
        options, notes = placement_of(space)
        if shown.channel_axis == 0:
            notes |= {"channel_axis": 0, "channel_names": list(shown.channel_names)}
        return cls(name, Pixels.of(shown.levels, origin), options | {"rgb": shown.rgb}, notes)

    @property
    def shapes(self) -> Shapes:
        """The shape of each level, without an axis of red, green and blue."""
        rgb = self.options.get("rgb", False)
        return tuple(shape[:-1] if rgb else shape for shape in self.pixels.shapes)

    def geometry(self, channel_axis: int | None = AS_NOTED) -> Geometry:
        return geometry_from(self.options, self.notes, self.shapes[0], channel_axis)

    def region_note(self, grid: Grid) -> dict[str, Any]:
        """What a file of labels records so that their region and level can be found again."""
        if grid == (whole := self.whole(0, grid.channel_axis)):
            return {}
        window = [list(grid.window[a]) for a in whole.space]
        return {"region": {"of": list(whole.space_shape), "level": grid.level, "window": window}}

    def whole(self, level: int, channel_axis: int | None) -> Grid:
        return Grid.whole(self.shapes, level, channel_axis, self.notes.get("samples", 3))


def as_shown(source: Source) -> Source:
    """The source with its axes in the window's order. One slice of a scan keeps its Z position."""
    return source.arranged("ZYX" if source.geometry.direction else "YX")


def placement_of(source: Source) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options and the notes of a layer that has the source's axes and calibration."""
    placed = transform_for(source.geometry)
    if len(source.shape) > 2 and source.geometry.stated:
        placed["axis_labels"] = list(source.names)
    return placed, geometry_note(source.geometry, placed, source.shape)
