"""All that depends only on the image, and the step from seeds to a solution."""

from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.engine.ahead import compiling_solver
from napari_egsis.engine.constants import constants_for
from napari_egsis.engine.evidence.seeds import read_box, read_seeds, require_rivals
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.method import DefaultMethod
from napari_egsis.engine.picture import prepare_picture
from napari_egsis.engine.prior.method import PriorMethod, completed
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.solution import Solution
from napari_egsis.engine.thesis.method import ThesisMethod
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

_MAX_SCORES = 30_000_000
"""Classes times vertices."""


def preparation(settings: Settings) -> Settings:
    """The settings without those that act only once there are seeds."""
    return replace(settings, competition=0, steps=1, refine=True, parting=0, min_size=0)


class Prepared:
    def __init__(
        self, image: Any, layout: Layout, settings: Settings, progress: Progress = silent
    ) -> None:
        self.layout, self.settings = layout, settings
        progress("Finding superpixels", 0.0)
        with nullcontext() if settings.method == "thesis" else compiling_solver():
            picture = prepare_picture(image, layout, settings)
        progress("Computing features", 0.1)
        self.method = (
            ThesisMethod(picture, settings, progress)
            if settings.method == "thesis"
            else DefaultMethod(picture, settings, constants_for(settings), progress)
        )
        self._guided = None
        if settings.prior != "none" and isinstance(self.method, DefaultMethod):
            if layout.volume_shape[0] == 1:
                self._guided = PriorMethod(self.method, picture, settings)

    def anticipate(self) -> Future[Any] | None:
        """Start on what the prior will need, in the background."""
        return self._guided and self._guided.anticipate()

    def solve(
        self,
        seeds: Any,
        box: Any = None,
        progress: Progress = silent,
        settings: Settings | None = None,
        *,
        wait: bool = True,
    ) -> Solution:
        """With a `box`, all outside it is background, and the object needs no seeds.

        Other `settings` may be given if they have the same `preparation`. Without `wait`, a prior
        that is not ready is left out, and the solution says what is `awaited`.
        """
        if seeds is not None:
            check_same_shape("the seeds", np.shape(seeds), "the image", self.layout.shape)
        shape = self.layout.volume_shape
        if box is None:
            read = read_seeds(seeds, shape)
        else:
            check_same_shape("the box", np.shape(box), "the image", self.layout.shape)
            read = read_box(box, seeds, shape)
        if self._guided:
            read = completed(read)
        require_rivals(read.ids)
        classes, vertices = len(read.ids), len(self.method.graph.centres)
        if classes * vertices > _MAX_SCORES:
            raise InputError(
                f"{classes} classes on {vertices:,} superpixels are too many: "
                f"their product may be {_MAX_SCORES:,}. Use fewer superpixels or a region."
            )
        # Several painted objects need no guess at what the box holds.
        inside = None if box is None or classes > 2 else np.asarray(box).reshape(shape) != 0
        settings = settings or self.settings
        if self._guided:
            return self._guided.decide(read, inside, settings, progress, wait=wait)
        return self.method.decide(read, inside, settings, progress)
