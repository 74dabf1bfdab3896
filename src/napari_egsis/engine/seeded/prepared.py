"""All that depends only on the image, and the step from seeds to a solution."""

from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.propagation.followed import Followed
from napari_egsis.engine.propagation.following import Following, Watch
from napari_egsis.engine.propagation.plan import plan_for
from napari_egsis.engine.propagation.volume import Volume
from napari_egsis.engine.sam.method import PriorMethod, completed
from napari_egsis.engine.seeded.ahead import compiling_solver
from napari_egsis.engine.seeded.constants import constants_for
from napari_egsis.engine.seeded.evidence.loops import filled_box
from napari_egsis.engine.seeded.method import DefaultMethod
from napari_egsis.engine.seeded.picture import prepare_picture
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.thesis.method import ThesisMethod
from napari_egsis.engine.seeds import Seeds, read_box, read_seeds, require_rivals
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

_MAX_SCORES = 30_000_000
"""Classes times vertices."""


def preparation(settings: Settings) -> Settings:
    """The settings without those that act only once there are seeds."""
    return replace(settings, competition=0, steps=1, refine=True, parting=0, min_size=0)


class Prepared:
    """A volume whose marks may be followed gets its graph only when marks need it."""

    def __init__(
        self,
        image: Any,
        layout: Layout,
        settings: Settings,
        progress: Progress = silent,
        *,
        follows_boxes: bool = False,
        is_slice: bool = False,
    ) -> None:
        """Unless it `follows_boxes` or has a prior, a box on one slice bounds its object there.

        If it `is_slice` of a volume, its boxes are sections of one that has been filled already.
        """
        self._is_slice = is_slice
        self.layout, self.settings, self._follows_boxes = layout, settings, follows_boxes
        self._method: DefaultMethod | ThesisMethod | None = None
        self._guided: PriorMethod | None = None
        self._volume: Volume | None = None
        self._has_prior = settings.prior != "none" and settings.method != "thesis"
        if layout.volume_shape[0] == 1 or settings.method == "thesis":
            self._method = self._built(image, progress)
        else:
            self._volume = Volume(np.array(image), layout, partial(Prepared, is_slice=True))

    @property
    def method(self) -> DefaultMethod | ThesisMethod:
        return self._whole(silent)

    def anticipate(self, index: int | None = None, axis: int = 0) -> Future[Any] | None:
        """Start on what the prior will need, in the background. In a volume, for one slice."""
        if self._volume and self._has_prior and index is not None:
            return self._volume.plane(axis, index, self.settings).anticipate()
        return self._guided.anticipate() if self._guided else None

    def solve(
        self,
        seeds: Any,
        box: Any = None,
        progress: Progress = silent,
        settings: Settings | None = None,
        *,
        wait: bool = True,
        watch: Watch | None = None,
    ) -> Solution | Followed:
        """With a `box`, all outside it is background, and the object needs no seeds.

        Other `settings` may be given if they have the same `preparation`. Without `wait`, a prior
        that is not ready is left out, and the solution says what is `awaited`. Where marks are
        followed through a volume, `watch` is told each slice, and the newly marked one first.
        """
        if seeds is not None:
            check_same_shape("the seeds", np.shape(seeds), "the image", self.layout.shape)
        shape, settings, inside = self.layout.volume_shape, settings or self.settings, None
        if box is None:
            read = read_seeds(seeds, shape)
        else:
            check_same_shape("the box", np.shape(box), "the image", self.layout.shape)
            box, seeds = (box != 0, seeds) if self._is_slice else filled_box(box, seeds)
            read, inside = read_box(box, seeds, shape), box.reshape(shape)
        if self._has_prior:
            read = completed(read)
        require_rivals(read.ids)
        follows = settings.reach == "local" and (box is None or self._follows_boxes)
        if self._volume and (follows or self._has_prior):
            painted = read if inside is None else _painted(read, seeds)
            guided, drawn = self._has_prior, self._follows_boxes
            if plan := plan_for(painted, inside, self.layout.spacing, guided=guided, drawn=drawn):
                if inside is not None:
                    read = plan.within(inside, read, painted)
                job = Following(self._volume, plan, read, inside, settings, progress, wait, watch)
                if followed := job.run():
                    return followed
        if self._volume and self._has_prior:
            raise InputError(
                "SAM works on slices, and no slice has marks that it can start from. Click the "
                "object on one slice, with an id above 1, or switch the prior off."
            )
        method = self._whole(progress)
        classes, vertices = len(read.ids), len(method.graph.centres)
        if classes * vertices > _MAX_SCORES:
            raise InputError(
                f"{classes} classes on {vertices:,} superpixels are too many: "
                f"their product may be {_MAX_SCORES:,}. Use fewer superpixels or a region."
            )
        # Several painted objects need no guess at what the box holds.
        inside = None if classes > 2 else inside
        if self._guided:
            return self._guided.decide(read, inside, settings, progress, wait=wait)
        return method.decide(read, inside, settings, progress)

    def _whole(self, progress: Progress) -> DefaultMethod | ThesisMethod:
        if self._method is None:
            self._method = self._built(self._volume and self._volume.image, progress)
        return self._method

    def _built(self, image: Any, progress: Progress) -> DefaultMethod | ThesisMethod:
        settings = self.settings
        progress("Finding superpixels", 0.0)
        with nullcontext() if settings.method == "thesis" else compiling_solver():
            picture = prepare_picture(image, self.layout, settings)
        progress("Computing features", 0.1)
        if settings.method == "thesis":
            return ThesisMethod(picture, settings, progress)
        method = DefaultMethod(picture, settings, constants_for(settings), progress)
        if self._has_prior and not self._volume:
            self._guided = PriorMethod(method, picture, settings)
        return method


def _painted(read: Seeds, seeds: Any) -> Seeds:
    """Without the background that a box has put around itself."""
    given: Array | bool = seeds is not None and np.reshape(seeds, read.marks.shape) != 0
    return replace(read, marks=read.marks * given)
