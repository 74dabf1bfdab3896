"""All that depends only on the image, and the step from seeds to a solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.engine.features import EXTRACTORS
from napari_egsis.engine.intensity import to_levels
from napari_egsis.engine.layout import Layout
from napari_egsis.engine.picture import prepare_picture
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.refined import RefinedMethod
from napari_egsis.engine.resolution import enlarge_outline, reduce_marks
from napari_egsis.engine.seeds import name_classes, read_box, read_seeds, require_rivals
from napari_egsis.engine.solution import Solution
from napari_egsis.engine.thesis import ThesisMethod
from napari_egsis.engine.tuning import Tuning, tuning_for
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

_MAX_SCORES = 30_000_000
"""Classes times superpixels."""


def preparation(settings: Settings) -> Settings:
    """The settings without those that act only once there are seeds."""
    return replace(settings, competition=0, steps=1, refine=True)


class Prepared:
    def __init__(
        self,
        image: Any,
        layout: Layout,
        settings: Settings,
        progress: Progress = silent,
        tuning: Tuning | None = None,
    ) -> None:
        self.layout, self.settings = layout, settings
        tuning = tuning or tuning_for(settings)
        progress("Finding superpixels", 0.0)
        self._levels = to_levels(image, layout)
        self.picture = prepare_picture(self._levels, layout.spacing, settings, tuning)
        progress("Computing features", 0.1)
        features = EXTRACTORS[settings.features](self.picture, settings, progress)
        progress("Building the graph", 0.9)
        self.method = (
            ThesisMethod(self.picture, features, settings)
            if settings.method == "thesis"
            else RefinedMethod(self.picture, features, settings, tuning)
        )

    def solve(
        self,
        seeds: Any,
        box: Any = None,
        progress: Progress = silent,
        settings: Settings | None = None,
    ) -> Solution:
        """With a `box`, all outside it is background, and the object needs no seeds.

        Other `settings` may be given if they have the same `preparation`.
        """
        settings = settings or self.settings
        if seeds is not None:
            check_same_shape("the seeds", np.shape(seeds), "the image", self.layout.shape)
        shape, factors = self.layout.volume_shape, self.picture.factors
        if box is None:
            read = read_seeds(seeds, shape)
        else:
            check_same_shape("the box", np.shape(box), "the image", self.layout.shape)
            read = read_box(box, seeds, shape)
        require_rivals(read.ids)
        classes = len(read.ids)
        if classes * len(self.picture.regions) > _MAX_SCORES:
            raise InputError(
                f"{classes} classes on {len(self.picture.regions):,} superpixels are too many: "
                f"their product may be {_MAX_SCORES:,}. Use fewer superpixels or a region."
            )
        marks = reduce_marks(read.marks, factors, classes)
        if box is None or classes > 2:
            verdict = self.method.decide(marks, classes, settings, progress)
        elif isinstance(self.method, RefinedMethod):
            outside = reduce_marks(
                (np.asarray(box) == 0).astype(np.uint16).reshape(shape), factors, 1
            )
            verdict = self.method.decide_box(marks, outside, settings, progress)
        else:
            raise InputError(
                "The thesis method cannot work from a box. Use the default method, or paint "
                "strokes on the object and the background instead."
            )
        decided = enlarge_outline(verdict.classes, self.picture.levels, self._levels, factors)
        labels = name_classes(decided, read, self.method.keeps_seeds).reshape(self.layout.shape)
        fixed = read.marks if self.method.keeps_seeds else None
        return Solution(labels, read.ids, fixed, verdict, self.picture)
