"""Segment an annotation's image again from the same marks, with another method."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import Marks, marks_of, parts_of
from napari_egsis.settings import PRESETS, Settings
from napari_egsis.workflows.request import Mode, Request
from napari_egsis.workflows.runner import StepRunner
from napari_egsis.workflows.steps.outlining import OutlineStep

_PLANE_PIXELS, _STACK_PIXELS = 2**24, 2**22
"""The default method took 1.5 s on a plane of 2**22 pixels, and 11 s on a volume of as many."""


@dataclass(frozen=True)
class SameMarks:
    """An image with its strokes, points and boxes. Equal ones give equal results."""

    annotation: Annotation
    """It has nothing but the marks: no truth, settings, result, hand edits or objects."""
    image: LazyImage
    parts: tuple[Grid, ...]
    pixels: tuple[str, ...]
    """A checksum of each part's pixels, since an array can be changed in place."""

    @staticmethod
    def apply_to(annotation: Annotation) -> bool:
        """Whether the marks are seeds for the whole image, and not a classifier's examples."""
        whole = annotation.stack != "present plane" or len(parts_of(annotation)) == 1
        return annotation.is_marked and whole and not annotation.uses_classifier

    @classmethod
    def of(cls, annotation: Annotation) -> Self:
        names = ("id", "strokes", "points", "shapes", "strokes_mark_box", "stack")
        blank = Annotation.blank(annotation.images, annotation.grid, job=OutlineStep.key)
        own = replace(blank, **{name: getattr(annotation, name) for name in names})
        image, parts = LazyImage.of(own), tuple(parts_of(annotation))
        return cls(own, image, parts, tuple(map(image.checksum, parts)))

    @property
    def is_large(self) -> bool:
        """Whether the methods would take more than about ten seconds."""
        shape = self.annotation.grid.space_shape
        return math.prod(shape) > (_PLANE_PIXELS if len(shape) == 2 else _STACK_PIXELS)

    @property
    def solvable(self) -> bool:
        """Whether the marks are enough for a method without SAM."""
        return any(own.solvable for own in self._marks.values())

    @property
    def box_class(self) -> int:
        boxed = (own for own in self._marks.values() if own.box is not None)
        return next((own.box_class for own in boxed), OBJECT)

    def seeds(self) -> Array:
        """All the marks as one array of seeds, in which the outside of a box is background."""
        grid = self.annotation.grid
        seeds = np.zeros(grid.shape, np.result_type(*{m.seeds.dtype for m in self._marks.values()}))
        for part, own in self._marks.items():
            outside = False if own.box is None else ~own.box & (own.seeds == 0)
            seeds[grid.index(part)] = np.where(outside, BACKGROUND, own.seeds).reshape(part.shape)
        return seeds

    def segment(self, settings: Settings, runner: StepRunner, progress: Progress) -> Array:
        own = replace(self.annotation, settings=settings)
        request = Request.of(own, Snapshot(), Mode.COMPLETE, self.parts[0])
        return runner.answer(request, progress).annotation.labels()

    @cached_property
    def _marks(self) -> dict[Grid, Marks]:
        """The baseline cannot follow an outline, so a box spans all slices, as in the thesis."""
        return marks_of(replace(self.annotation, settings=PRESETS["thesis"]), self.parts)
