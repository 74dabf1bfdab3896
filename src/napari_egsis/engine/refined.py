"""The default method: spread over a richer graph, then refine the outline in pixels."""

from functools import partial

import numpy as np

from napari_egsis.engine.appearance import Appearance, color_vocabulary, descriptor_vocabulary
from napari_egsis.engine.box import estimate_object
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.context import local_contrast
from napari_egsis.engine.features import principal_components
from napari_egsis.engine.graph import build_graph
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.refine import refine
from napari_egsis.engine.seeds import count_votes
from napari_egsis.engine.spread import Spread, softmax, spread
from napari_egsis.engine.trimap_band import TrimapBand
from napari_egsis.engine.tuning import Tuning
from napari_egsis.engine.verdict import Verdict
from napari_egsis.settings import Settings

_COMPONENTS = 24
_CONFIDENCE = 2.0
"""Sharpens scores into the probabilities that are shown."""


class RefinedMethod:
    keeps_seeds = True

    def __init__(self, picture: Picture, features: Array, settings: Settings, t: Tuning) -> None:
        self._picture, self._tuning = picture, t
        parts = [] if settings.features == "color" else [features]
        parts += [local_contrast(picture)] if settings.reach == "image" else []
        descriptor = (
            np.hstack([principal_components(p, _COMPONENTS) for p in parts]) if parts else None
        )
        self._graph = build_graph(picture, descriptor, settings.neighbors, t)
        self._appearance = Appearance(
            color_vocabulary(picture, t),
            None if descriptor is None else descriptor_vocabulary(descriptor, t),
        )
        self.edges, self.weights = self._graph.linked.edges, self._graph.weights

    def decide(self, marks: Array, classes: int, settings: Settings, progress: Progress) -> Verdict:
        picture, t = self._picture, self._tuning
        progress("Spreading the labels", 0.0)
        votes = count_votes(marks, picture.regions.labels, len(picture.regions), classes)
        trimap = TrimapBand.of(marks, votes, picture.spacing)
        palette = self._appearance.colors.palette
        prior = partial(trimap.vertex_prior, picture, palette, t=t) if trimap else None
        coverage = votes / picture.regions.sizes
        result = spread(self._graph, self._appearance, coverage, prior, settings.competition, t)
        progress("Refining the outline", 0.5)
        return self._finish(result, marks, votes, trimap, settings)

    def decide_box(
        self, marks: Array, outside: Array, settings: Settings, progress: Progress
    ) -> Verdict:
        """Background is class 0 and the object class 1, which needs no seeds."""
        regions = self._picture.regions
        progress("Finding the object", 0.0)
        votes = count_votes(marks, regions.labels, len(regions), 2)
        beyond = count_votes(outside, regions.labels, len(regions), 1)[0] / regions.sizes
        result = estimate_object(
            self._graph, self._appearance, votes / regions.sizes, beyond, self._tuning
        )
        progress("Refining the outline", 0.5)
        return self._finish(result, marks, votes, None, settings)

    def _finish(
        self,
        result: Spread,
        marks: Array,
        votes: Array,
        trimap: TrimapBand | None,
        settings: Settings,
    ) -> Verdict:
        picture, palette = self._picture, self._appearance.colors.palette
        if settings.refine:
            classes = refine(
                picture, self._graph, palette, result, marks, votes, trimap, self._tuning
            )
        else:
            classes = result.classes.astype(np.uint16).take(picture.regions.labels)
        return Verdict(classes, softmax(_CONFIDENCE * result.scores))
