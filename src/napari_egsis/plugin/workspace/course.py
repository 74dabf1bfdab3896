"""The project's images and strokes as the classifier takes them, frozen for another thread."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import dask.array
import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.errors import InputError
from napari_egsis.io.frames import Frame
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import lazy
from napari_egsis.io.source.units import TIMES
from napari_egsis.plugin.layers.calibration import geometry_from
from napari_egsis.plugin.layers.notes import KEY
from napari_egsis.project import teaching
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.images import Pixels
from napari_egsis.project.storage.references import load
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Page:
    """An annotation, with what its image was when it was asked about."""

    annotation: Annotation
    pixels: tuple[Pixels, ...]
    geometry: Geometry
    channel_names: tuple[str, ...]
    rgb: bool
    name: str = field(compare=False)

    @classmethod
    def of(cls, annotation: Annotation) -> Self:
        image, alone = annotation.image, len(annotation.images) == 1
        options = image.options | {"metadata": {KEY: image.notes}}
        return cls(
            annotation,
            tuple(one.pixels for one in annotation.images),
            geometry_from(options, image.shapes[0], annotation.grid.channel_axis),
            annotation.channel_names,
            image.options.get("rgb", False) and alone,
            image.name,
        )

    @property
    def whole(self) -> Grid:
        return self.annotation.image.whole(0, self.annotation.grid.channel_axis)

    @property
    def free(self) -> list[int]:
        """The axes of a plane or a volume. Time is part of one only if the user says so."""
        space, stack = self.whole.space, self.annotation.stack
        if stack.endswith("plane") or len(space) == 2:
            return space[-2:]
        timeless = [a for a in space if self.geometry.axes[a].name != "T"]
        return (timeless if len(space) > 3 or stack != "volume" else space)[-3:]

    def around(self, part: Grid) -> Grid:
        """The whole plane or volume that a part of the annotation lies in."""
        held = set(self.whole.space) - set(self.free)
        return self.whole.at({a: part.window[a][0] for a in held})

    def frame(self, whole: Grid) -> Frame:
        """Its file is read if it has not been."""
        if self.annotation.grid.level:
            raise InputError(
                f"The work on '{self.name}' is on a coarser level, and a classifier learns at "
                "full resolution. Under 'Image options', start new seeds on level 0."
            )
        views = [whole.view(_finest(pixels, self.name)) for pixels in self.pixels]
        pixels = views[0] if len(views) == 1 else _joined(views)
        axes = [self.geometry.axes[a] for a in self.free]
        space = (
            Axis(n) if a.unit in TIMES else a.renamed(n, stated=True)
            for n, a in zip("ZYX"[-len(axes) :], axes, strict=True)
        )
        return Frame(
            f"'{self.name}'",
            pixels[:, None] if pixels.ndim == 3 else pixels,
            Geometry(tuple(space)),
            self.rgb,
            self.channel_names,
        )

    def painted(self) -> Iterator[tuple[Grid, Window, Array]]:
        """Each whole plane or volume, with a (z, y, x) window of it and the seeds in that."""
        grid = self.whole
        held = [grid.axes.index(a) for a in grid.space if a not in self.free]
        free = [grid.axes.index(a) for a in self.free]
        for window, seeds in teaching.taught(self.annotation):
            planes = np.moveaxis(seeds, held, range(len(held)))
            starts, stops = (np.take(ends, free) for ends in (window.starts, window.stops))
            own = Window.of([0, *starts][-3:], [1, *stops][-3:])
            for index in np.ndindex(planes.shape[: len(held)]):
                if planes[index].any():
                    at = {
                        grid.axes[a]: window.starts[a] + i for a, i in zip(held, index, strict=True)
                    }
                    yield grid.at(at), own, planes[index].reshape(own.shape)


@dataclass(frozen=True)
class Course:
    """All that a classifier is fitted to."""

    pages: tuple[Page, ...]
    settings: Settings
    parted: bool = False

    @classmethod
    def of(cls, annotations: Iterable[Annotation], present: Annotation) -> Self:
        return cls(
            tuple(map(Page.of, teaching.teachers(annotations))), present.settings, present.parted
        )

    def checksum(self) -> str:
        """The same after saving, so that a saved result is known to be up to date."""
        pages = [
            (teaching.checksum(page.annotation), page.free, page.geometry.spacing, len(page.pixels))
            for page in self.pages
        ]
        chosen = sorted(asdict(self.settings).items() - asdict(Settings()).items())
        chosen += [("parted", True)] * self.parted
        return hashlib.sha256(ascii((pages, chosen)).encode()).hexdigest()[:16]


def _finest(pixels: Pixels, name: str) -> Any:
    if pixels.partial:
        raise InputError(
            f"Only parts of '{name}' were stored, and a classifier needs it whole. Give its layer "
            "the array again in the console, with layer.data = array."
        )
    if pixels.levels is None:
        try:
            load(pixels)
        except InputError as error:
            raise InputError(
                f"The strokes on '{name}' teach the classifier, but its image is missing. Go to "
                f"it, and find or remove it. {error}"
            ) from error
    assert pixels.levels
    return pixels.levels[0] if isinstance(pixels.levels[0], np.ndarray) else lazy(pixels.levels[0])


def _joined(views: list[Any]) -> Any:
    in_memory = all(isinstance(view, np.ndarray) for view in views)
    return (np if in_memory else dask.array).concatenate(views)
