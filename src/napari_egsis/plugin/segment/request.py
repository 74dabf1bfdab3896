"""What the Segment dock asks of its worker, frozen so that the user can go on meanwhile."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.placement import spacing
from napari_egsis.plugin.segment.classifying.lessons import Course
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.grid import Grid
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

    def checksum(self, part: Grid) -> str:
        """Arrays in memory may be edited in place, without an event, so they are summed."""
        arrays = (a[part.slices] for a in self.arrays if type(a) is np.ndarray)
        sums = [f"{zlib.crc32(np.ascontiguousarray(a).data):08x}" for a in arrays]
        return " ".join([str(len(self.arrays)), *sums, *(f"{step:.6g}" for step in self.spacing)])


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


def request_for(
    annotation: Annotation, axes: ImageAxes, controls: Controls, *, afresh: bool, keeping: bool
) -> Request:
    """It covers the part on screen and those with a result or, for `keeping`, all."""
    grid, pixels = annotation.grid, [image.pixels for image in annotation.images]
    present = (replace(axes, solved=None) if afresh else axes).present(grid)
    parts = grid.parts(present.space)
    if not (annotation.stack.startswith("each") or keeping):
        parts = [
            part for part in parts if part == present or key_of(part) in annotation.result.solved
        ]
    return Request(
        annotation=annotation,
        result=annotation.result,
        source=Source(
            tuple(one.levels[grid.level] for one in pixels if one.levels),
            tuple(one.id for one in pixels),
            spacing(axes.layer, present),
            annotation.settings,
        ),
        parts=parts,
        present=present,
        overlays=frozenset(controls.overlays),
        solve=controls.live or afresh or keeping,
        afresh=afresh,
    )
