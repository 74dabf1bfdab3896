"""The seeded engine's entry point: prepare an image once, then solve it for any seeds."""

from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.engine.propagation.plan import plan_for
from napari_egsis.engine.propagation.propagator import Propagator, SliceCallback
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.propagation.volume import CachedVolume
from napari_egsis.engine.sam.method import SamMethod, with_implied_background
from napari_egsis.engine.seeded.constants import constants_for
from napari_egsis.engine.seeded.evidence.box_outlines import filled_box
from napari_egsis.engine.seeded.method import DefaultMethod
from napari_egsis.engine.seeded.picture import prepare_picture, read_colors
from napari_egsis.engine.seeded.plane import PlaneSolver
from napari_egsis.engine.seeded.precompile import compiling_solver
from napari_egsis.engine.seeded.solution import Solution
from napari_egsis.engine.seeded.thesis.method import ThesisMethod
from napari_egsis.engine.seeds import Seeds, read_box, read_seeds, require_two_classes
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.settings import Settings

Method = DefaultMethod | ThesisMethod
_MAX_SCORES = 30_000_000
"""The limit on the number of classes times the number of vertices."""


def preparation(settings: Settings) -> Settings:
    """The settings that preparation depends on. All others are reset to fixed values."""
    return replace(settings, competition=0, steps=1, refine=True, parting=0, min_size=0)


class Prepared:
    """An image with its superpixels and graph. A volume gets its 3D graph only when needed."""

    def __init__(
        self,
        image: Any,
        layout: Layout,
        settings: Settings,
        progress: Progress = silent,
        *,
        boxes_per_slice: bool = False,
        is_slice: bool = False,
        lazy: bool = False,
    ) -> None:
        """Prepare a plane at once, and a volume when it is first solved.

        With `boxes_per_slice` and SAM, identical boxes on adjacent slices each start an object.
        Otherwise they are one solid box, which bounds its object. If the image `is_slice` of a
        volume, its boxes are not filled, since the volume's box has been. A `lazy` plane gets its
        graph only if it is needed, which for most trimaps it is not.
        """
        self._is_slice = is_slice
        self.layout, self.settings, self._boxes_per_slice = layout, settings, boxes_per_slice
        self._method: Method | None = None
        self._sam: SamMethod | None = None
        self._volume: CachedVolume | None = None
        self._uses_sam = settings.prior != "none" and settings.method != "thesis"
        self._plane: PlaneSolver | None = None
        if layout.volume_shape[0] == 1 or settings.method == "thesis":
            self._colors = read_colors(image, layout, thesis=settings.method == "thesis")
            if settings.method != "thesis" and not self._uses_sam:
                self._plane = PlaneSolver(self._colors[1], np.array(layout.spacing[1:]))
            if not lazy:
                self._whole_method(progress)
        else:
            self._volume = CachedVolume(np.array(image), layout, partial(Prepared, is_slice=True))

    @property
    def method(self) -> Method:
        return self._whole_method(silent)

    def anticipate(self, index: int | None = None, axis: int = 0) -> Future[Any] | None:
        """Start computing SAM's embedding in the background: in a volume, of the slice `index`."""
        if self._volume and self._uses_sam and index is not None:
            return self._volume.plane(axis, index, self.settings).anticipate()
        return self._sam.anticipate() if self._sam else None

    def solve(
        self,
        seeds: Any,
        box: Any = None,
        progress: Progress = silent,
        settings: Settings | None = None,
        *,
        wait: bool = True,
        watch: SliceCallback | None = None,
    ) -> Solution | PropagatedSolution:
        """Segment the image. With a `box`, the object needs no seeds.

        Other `settings` may be given if they have the same `preparation`. Without `wait`, SAM is
        left out until its embedding is ready, and the solution's `awaited` says when that is. Where
        marks are propagated through a volume, `watch` gets each slice, the newly marked one first.
        """
        if seeds is not None:
            check_same_shape("the seeds", np.shape(seeds), "the image", self.layout.shape)
        if box is not None:
            check_same_shape("the box", np.shape(box), "the image", self.layout.shape)
            box, seeds = (box != 0, seeds) if self._is_slice else filled_box(box, seeds)
        shape, settings = self.layout.volume_shape, settings or self.settings
        if self._plane:
            return self._plane.solve(seeds, box, self._decide, progress, settings)
        read = read_seeds(seeds, shape) if box is None else read_box(box, seeds, shape)
        inside = None if box is None else box.reshape(shape)
        if self._uses_sam:
            read = with_implied_background(read)
        require_two_classes(read.ids)
        if self._volume and (settings.reach == "local" or box is not None or self._uses_sam):
            painted = np.zeros(shape, bool) if seeds is None else np.reshape(seeds, shape) != 0
            sam, drawn = self._uses_sam, self._boxes_per_slice
            if plan := plan_for(read, painted, inside, self.layout, sam=sam, drawn=drawn):
                job = Propagator(self._volume, plan, inside, settings, progress, wait, watch)
                if propagated := job.run():
                    return propagated
        if self._volume and self._uses_sam:
            raise InputError(
                "SAM works on slices, and no slice has marks that it can start from. Click the "
                "object on one slice, with an id above 1, or switch the prior off."
            )
        return self._decide(read, box, progress, settings, wait)

    def _decide(
        self,
        read: Seeds,
        box: Array | None,
        progress: Progress,
        settings: Settings,
        wait: bool = True,
    ) -> Solution:
        method = self._whole_method(progress)
        classes, vertices = len(read.ids), len(method.graph.centres)
        if classes * vertices > _MAX_SCORES:
            raise InputError(
                f"{classes} classes on {vertices:,} superpixels are too many: "
                f"their product may be {_MAX_SCORES:,}. Use fewer superpixels or a region."
            )
        # The box's own evidence describes one object, so it is dropped if several are painted.
        inside = None if classes > 2 or box is None else box.reshape(read.marks.shape)
        if self._sam:
            return self._sam.decide(read, inside, settings, progress, wait=wait)
        return method.decide(read, inside, settings, progress)

    def _whole_method(self, progress: Progress) -> Method:
        if self._method is None:
            self._method = self._build_method(progress)
        return self._method

    def _build_method(self, progress: Progress) -> Method:
        settings = self.settings
        progress("Finding superpixels", 0.0)
        with nullcontext() if settings.method == "thesis" else compiling_solver():
            colors = read_colors(self._volume.image, self.layout) if self._volume else self._colors
            picture = prepare_picture(*colors, self.layout, settings)
        progress("Computing features", 0.1)
        if settings.method == "thesis":
            return ThesisMethod(picture, settings, progress)
        method = DefaultMethod(picture, settings, constants_for(settings), progress)
        if self._uses_sam and not self._volume:
            self._sam = SamMethod(method, picture, settings)
        return method
