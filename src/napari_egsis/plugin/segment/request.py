"""What the Segment dock asks of its worker, frozen so that the user can go on meanwhile."""

import math
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.classifier.channels import readings
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.image.channels import with_channels
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.placement import spacing
from napari_egsis.plugin.workspace.course import Course
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.marks import key_of
from napari_egsis.project.view import Controls
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Source:
    arrays: tuple[Any, ...] = field(compare=False)
    revision: Hashable
    """Changes when the arrays are replaced."""
    spacing: tuple[float, ...]
    settings: Settings
    channel_names: tuple[str, ...] = ()

    def checksum(self, part: Grid) -> str:
        """Arrays in memory may be edited in place, without an event, so they are summed."""
        arrays = (a[part.slices] for a in self.arrays if type(a) is np.ndarray)
        sums = [f"{zlib.crc32(np.ascontiguousarray(a).data):08x}" for a in arrays]
        return " ".join([str(len(self.arrays)), *sums, *(f"{step:.6g}" for step in self.spacing)])

    def read(self, part: Grid) -> Array:
        """The channels to segment on, as (channel, *space)."""
        return with_channels(
            self._every_channel(part), 0, self.settings.channels, self.channel_names
        )

    def _every_channel(self, part: Grid) -> Array:
        check_size("The region to segment", math.prod(part.shape))
        try:
            return part.read(self.arrays)
        except OSError as error:
            raise InputError(f"The image's data cannot be read: {error}") from error

    def specimen(self, part: Grid, *, alone: bool) -> ClassifierImage:
        """Three equal channels count as one, if it is `alone` and so need match no other part."""
        pixels = self._every_channel(part)
        pixels = pixels[:, None] if pixels.ndim == 3 else pixels
        if alone and not self.settings.channels:
            offers = readings(pixels, may_have_alpha=False)
            pixels = offers[min(offers)]
        return ClassifierImage(pixels, self.spacing[-2 - (pixels.shape[1] > 1) :])


@dataclass(frozen=True)
class Request:
    annotation: Annotation
    result: Result
    source: Source
    parts: list[Grid]
    present: Grid
    overlays: frozenset[str]
    solve: bool
    """If not, only find out whether the result is up to date."""
    afresh: bool = False
    """Also where it is."""
    course: Course | None = None
    """What teaches the classifier, if that is the job."""
    makeshift: Settings | None = None
    """The settings to use while the annotation's own lack their weights."""

    def usable(self) -> "Request":
        if not (settings := self.makeshift):
            return self
        return replace(
            self,
            annotation=replace(self.annotation, settings=settings),
            source=replace(self.source, settings=settings),
            course=self.course and replace(self.course, settings=settings),
            makeshift=None,
        )


def source_for(annotation: Annotation, axes: ImageAxes, part: Grid) -> Source:
    pixels = [image.pixels for image in annotation.images]
    return Source(
        tuple(one.levels[part.level] for one in pixels if one.levels),
        tuple(one.id for one in pixels),
        spacing(axes.layer, part),
        annotation.settings,
        annotation.channel_names,
    )


def request_for(
    annotation: Annotation, axes: ImageAxes, controls: Controls, *, afresh: bool, keeping: bool
) -> Request:
    """It covers the part on screen and those with a result or, for `keeping`, all."""
    grid = annotation.grid
    present = (replace(axes, solved=None) if afresh else axes).present(grid)
    parts = grid.parts(present.space)
    if not (annotation.stack.startswith("each") or keeping):
        parts = [
            part for part in parts if part == present or key_of(part) in annotation.result.solved
        ]
    return Request(
        annotation=annotation,
        result=annotation.result,
        source=source_for(annotation, axes, present),
        parts=parts,
        present=present,
        overlays=frozenset(controls.overlays),
        solve=controls.live or afresh or keeping,
        afresh=afresh,
    )
