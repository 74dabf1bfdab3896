"""Objects with their image, as a frozen value that another thread can measure."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal, Self

import pandas as pd

from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Row
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.measuring.columns import PIXEL, channel_suffixes, unit_name
from napari_egsis.measuring.table import object_table
from napari_egsis.measuring.tiles import TileCallback
from napari_egsis.measuring.units import can_convert, in_pixels
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import Origin, Reference
from napari_egsis.project.lazy_image import Channels, LazyImage, sliceable
from napari_egsis.project.marks import solved_axes
from napari_egsis.workflows.caveats import table_caveats
from napari_egsis.workflows.exports.contents import (
    as_kept,
    has_regions,
    region_names,
    shown_classes,
    source_of_regions,
    without_background,
)
from napari_egsis.workflows.exports.predecessors import (
    add_predecessors,
    predecessors_of,
)

Stack = Literal["volume", "planes", "frames"]
PLACES = {"frame": "T", "plane": "Z"}
"""The columns that tell apart the rows of one id, and their axes."""


@dataclass(frozen=True)
class Measurement:
    """Labels and their image, whose last axes they share. Equal values give equal tables."""

    name: str
    image: LazyImage
    grid: Grid
    stack: Stack
    version: Any
    """A value that changes when the labels, their classes or the caveats do."""
    labels: Callable[[], Any] = field(compare=False)
    class_names: Callable[[], Mapping[int, str]] = field(compare=False)
    """Gives the name of each object's class, by the object's id."""
    remark: str = ""
    """What the user should know of the figures."""
    caveats: Callable[[], list[str]] = field(compare=False, default=list)
    """Gives the reasons why the objects may be outdated or too few. It may take a while."""
    place: Place = field(default_factory=Place)
    categories: tuple[tuple[str, int], ...] = ()
    """The name and a lasting number from 1 of each of the project's classes of objects."""
    rows: Callable[[], Mapping[int, Row]] = field(compare=False, default=dict)
    warning: str = ""
    names_first: bool = False
    """Whether the first layer names its columns too, if there are several."""
    regions: bool = False
    """Whether the labels are pixel classes, of which those in `class_names` are measured."""
    annotation: Annotation | None = field(compare=False, default=None)
    """The annotation that the labels are of, unless they come from a layer or a file."""
    examples: Collection[int] = field(compare=False, default=())
    """The objects whose class the user has set."""
    analysed: Callable[[TileCallback, str | None], pd.DataFrame] | None = field(
        compare=False, default=None
    )
    """Gives the table with its phenotypes, relatives and ratios, in place of the plain one."""
    analysis_notes: Callable[[], list[str]] = field(compare=False, default=list)
    """Gives what that table lacks."""
    strays: Callable[[str | None], pd.DataFrame] = field(
        compare=False, default=lambda _: pd.DataFrame()
    )
    """Gives the rows that this table lacks, in a unit."""
    predecessors: Callable[[], Mapping[int, int]] = field(compare=False, default=dict)
    """Gives the mother of each track that has one."""

    @classmethod
    def of(
        cls, annotation: Annotation, project: Snapshot, further: Sequence[Channels] = ()
    ) -> Self:
        """An annotation's objects or regions, measured on its own channels and `further` ones.

        An outline that the user has not kept yet counts as Keep would keep it.
        """
        image, grid = LazyImage.of(annotation), annotation.grid
        solved = [image.geometry.axes[a].name for a in solved_axes(annotation) or grid.space[-2:]]
        planar = annotation.stack.endswith("plane") and "Z" not in solved
        stack: Stack = "planes" if planar else "volume"
        objects = cache(lambda: as_kept(annotation).objects)
        used = {row.class_id for row in annotation.objects.rows.values()}
        names = project.class_names(
            used | shown_classes(annotation.searching) | shown_classes(annotation)
        )
        version = annotation, annotation.result, annotation.objects
        own = cls(
            image.name,
            taken_as(replace(image, channels=(*image.channels, *further)), stack, grid),
            grid,
            stack,
            (*version, project.annotations, project.definitions),
            lambda: objects().labels.read(),
            lambda: {number: names[row.class_id] for number, row in objects().rows.items()},
            caveats=partial(table_caveats, annotation, project),
            place=project.folder.place_of(annotation.image) if project.folder else Place(),
            categories=categories_of(names, regions=has_regions(annotation)),
            rows=lambda: objects().rows,
            warning=annotation.searching.result.warning,
            annotation=annotation,
            examples=annotation.objects.examples,
            predecessors=lambda: predecessors_of(replace(annotation, objects=objects()), project),
        )
        if not has_regions(annotation):
            return own
        labels, regions = (
            source_of_regions(annotation).labels,
            partial(region_names, annotation, project),
        )
        own = replace(own, rows=dict, predecessors=dict)
        return replace(own, labels=labels, class_names=regions, regions=True)

    @property
    def file(self) -> Reference | Origin | None:
        return next((one.pixels.file for one in self.image.channels), None)

    @property
    def noun(self) -> str:
        """What a row of the table is."""
        return row_noun(regions=self.regions, timed=self.length("T") > 1)

    def check_unit(self, unit: str | None) -> None:
        if unit and not can_convert(unit_name(self.geometry), unit):
            raise InputError(
                f"'{self.name}' has no pixel size with a unit, so it cannot be measured in "
                f"{SYMBOLS.get(unit, unit)}. Set its pixel size first."
            )

    @property
    def geometry(self) -> Geometry:
        return self.image.geometry

    def axis(self, name: str) -> int:
        """An axis, counted from the end so that it holds for the labels and for the image."""
        return self.geometry.names.index(name) - len(self.geometry.names)

    def span(self, name: str) -> tuple[int, int]:
        """Where the labels start and stop, in their level of the image."""
        return self.grid.window[self.axis(name)] if name in self.geometry.names else (0, 1)

    def start(self, name: str) -> int:
        return self.span(name)[0]

    def length(self, name: str, level: int = 0) -> int:
        return self.image.shapes[level][self.axis(name)] if name in self.geometry.names else 1

    def arranged(self, labels: Any) -> Any:
        """The labels as (T, Z, Y, X), without a T or Z axis of length one."""
        axes = self.geometry.axes[-len(labels.shape) :]
        labels = sliceable(labels)[(0,) * (len(labels.shape) - len(axes))]
        source = Source((labels,), self.geometry.with_axes(axes))
        if source.length("C") > 1:
            return align_labels(source, source, "The Labels layer", "its image")
        return source.without_channels().arranged().levels[0]

    def measure(
        self,
        tick: TileCallback = lambda: None,
        unit: str | None = None,
        arranged: Any = None,
        *,
        basic: bool = False,
    ) -> pd.DataFrame:
        """The table of the labels, or of other `arranged` ones in their place.

        Frames, planes and bounding boxes count from the image's corner, also in a region.
        """
        if self.analysed:
            return self.analysed(tick, unit)
        taken = (
            replace(self.image, geometry=in_pixels(self.geometry)) if unit == PIXEL else self.image
        )
        image, names = taken.source(self.grid), self.class_names()
        table = object_table(
            self.arranged(self.labels()) if arranged is None else arranged,
            image,
            name=self.name,
            class_names=names or None,
            ndim=3 if self.stack == "volume" else 2,
            unit=None if unit == PIXEL else unit,
            regions=self.regions,
            intensities=bool(taken.channels),
            basic=basic,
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
        add_predecessors(table, self.predecessors())
        self.place.add_to(table)
        if self.warning:
            table["warning"] = self.warning
        return self._with_channel_names(table) if len(taken.channels) > 1 else table

    def sizes(self, tick: TileCallback = lambda: None) -> pd.DataFrame:
        """A quick table of the objects' classes, sizes and boxes, for which no pixel is read."""
        return replace(self, image=replace(self.image, channels=())).measure(tick, basic=True)

    def places(self, table: pd.DataFrame) -> dict[int, Any]:
        """For each axis whose planes or volumes are apart, the index of each row in the labels."""
        return {
            self.axis(name): table[column].to_numpy() - self.start(name)
            for column, name in PLACES.items()
            if column in table
        }

    def _with_channel_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Name the columns of further layers after those, if that tells all columns apart.

        To be the same on all images, the names lack the image's own, and napari's " [1]".
        """
        channels = self.image.channels
        titles = [re.sub(r" \[\d+\]$", "", one.name) for one in channels]
        titles = titles if len(set(titles)) == len(titles) else [one.name for one in channels]
        parts = [replace(self.image, channels=(one,)).source(self.grid) for one in channels]
        suffixes = [
            f"_{title}{suffix * (part.length('C') > 1)}" if title else suffix
            for title, part in zip([titles[0] * self.names_first, *titles[1:]], parts, strict=True)
            for suffix in channel_suffixes(part)
        ]
        if len(set(suffixes)) < len(suffixes):
            return table
        numbered = {name: name.rpartition("_") for name in table.filter(regex="^intensity_")}
        return table.rename(
            columns={name: stem + suffixes[int(n) - 1] for name, (stem, _, n) in numbered.items()}
        )


def categories_of(names: Mapping[int, str], *, regions: bool) -> tuple[tuple[str, int], ...]:
    """Each class's name with its id less 1. Among regions, a renamed background is category 0."""
    own = (
        without_background(names) if regions else {n: x for n, x in names.items() if n > BACKGROUND}
    )
    return tuple((name, label - BACKGROUND) for label, name in own.items())


def row_noun(*, regions: bool, timed: bool) -> str:
    return "region" if regions else "detection" if timed else "object"


def taken_as(image: LazyImage, stack: Stack, grid: Grid) -> LazyImage:
    """The image with a lone third axis as time or as depth, as `stack` says."""
    geometry, name = image.geometry, image.name
    names = {geometry.axes[a].name for a in grid.space}
    if not names <= set("TZYX"):
        raise InputError(
            f"'{name}' has more axes than time, Z, Y and X. Take one index of the others first."
        )
    old, new = {"volume": ("T", "Z"), "frames": ("Z", "T"), "planes": ("Z", "Z")}[stack]
    if new in names or old not in names:
        return image
    swapped = {old: new, new: old}
    axes = (
        axis.renamed(swapped[axis.name], stated=True) if axis.name in swapped else axis
        for axis in geometry.axes
    )
    return replace(image, geometry=geometry.with_axes(axes))
