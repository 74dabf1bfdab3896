"""A gesture of proofreading, the plane or volume that it is made on, and its outcome."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import find_layout
from napari_egsis.engine.instances.proofreading.refining import Solve
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import key_of
from napari_egsis.settings import Settings

Correction = Literal[
    "add",
    "draw",
    "delete",
    "merge",
    "split",
    "refine",
    "set class",
    "accept",
    "complete",
    "box",
    "link",
    "break",
    "divide",
    "undivide",
    "delete track",
]
"""A `box` marks an example, in the jobs whose results no box bounds."""

NO_IMAGE = "This tool needs the image, and its file is missing."


@dataclass(frozen=True, eq=False)
class Gesture:
    tool: Correction
    pixels: Array
    """The gesture's pixels as (axis, count), in the annotation's labels."""
    clicked: bool
    """Whether the pixels were clicked one by one."""
    kind: int
    """The chosen class. To refine with the background is to remove from the object."""
    selected: int = 0
    """The object to refine, if the gesture does not begin on one."""


@dataclass(frozen=True)
class Target:
    """The plane or volume that is proofread."""

    annotation: Annotation
    part: Grid
    image: LazyImage | None
    """The image, or None if its file is missing."""

    @property
    def axes(self) -> list[int]:
        """The target's axes, among those of the annotation's labels."""
        return [self.part.axes.index(a) for a in self.part.space]

    def view(self, labels: Array) -> Array:
        """The target's view of the annotation's labels, as (z, y, x)."""
        index = self.annotation.grid.index(self.part)
        own = labels[tuple(s if a in self.axes else s.start for a, s in enumerate(index))]
        return own if own.ndim == 3 else own[None]

    def places(self, pixels: Array) -> Array:
        """Convert the annotation's (axis, count) pixels to the target's (3, count) places."""
        return np.pad(pixels[self.axes], ((3 - len(self.axes), 0), (0, 0)))

    def pixels(self, places: Array) -> Array:
        """Convert the target's (3, count) places to the annotation's (axis, count) pixels."""
        corner = [[span.start] for span in self.annotation.grid.index(self.part)]
        pixels = np.repeat(corner, places.shape[1], axis=1)
        pixels[self.axes] = places[-len(self.axes) :]
        return pixels

    def solver(self, window: Window, progress: Progress) -> Solve:
        """The seeded engine on a window of one plane of the target, with its default settings."""
        if not (image := self.image):
            raise InputError(NO_IMAGE)
        spans, axes = list(self.part.window), self.part.space
        starts, stops = window.starts[-len(axes) :], window.stops[-len(axes) :]
        for a, start, stop in zip(axes, starts, stops, strict=True):
            spans[a] = spans[a][0] + start, spans[a][0] + stop
        crop = replace(self.part, window=tuple(spans))
        if len(axes) == 3:
            held = axes[window.shape.index(1)]
            crop = crop.at({held: spans[held][0]})
        pixels = image.read(crop, self.annotation.settings.channels)
        layout = find_layout(pixels, 0, image.spacing(crop), None)

        def solve(seeds: Array | None, box: Array | None) -> Array:
            found = Prepared(pixels, layout, Settings(), progress).solve(seeds, box, progress)
            return found.labels.reshape(crop.space_shape)

        return solve

    def pixel(self, place: tuple[int, ...]) -> Array:
        return self.pixels(np.transpose([place]))[:, 0]

    def name_of(self, label: int, place: tuple[int, ...] = ()) -> Hashable:
        """A key for an object or an empty place, which stays as the annotation's window moves."""
        spot = label or tuple(self.pixel(place) + self.annotation.grid.corner)
        return self.annotation.id, key_of(self.part), spot


@dataclass(frozen=True)
class Corrected:
    annotation: Annotation
    step: str
    news: str
    touched: list[int]
    outlines: Array | None = None
    """The (axis, count) pixels of the new objects' edges, since two parts may get like colors."""
