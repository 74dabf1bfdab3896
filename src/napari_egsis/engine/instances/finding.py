"""Find the objects of an image, tile by tile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.classifier.prediction import Painted, Prediction, marks_in
from napari_egsis.engine.instances.dabs import obey
from napari_egsis.engine.instances.distance_map import distance_map_of
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.inputs import inputs_of, surroundings
from napari_egsis.engine.instances.stitching import Pieces, seams_of, stitch
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.settings import Settings

_VETOED_OUTLINE = -0.3
"""The log-odds at an outline, where the classifier's odds have lowered those of the rim."""


@dataclass(frozen=True, eq=False)
class FoundObjects:
    labels: Array
    """(z, y, x): 0 for the background, and ids from 1 without gaps."""
    classes: Array
    """The class of each id, and 0 for the background."""
    doubt: Array
    """As in `Numbering`."""


def find_objects(
    prediction: Prediction,
    window: Window,
    painted: Painted | None = None,
    progress: Progress = silent,
) -> FoundObjects:
    """In a window of the image's own pixels. `painted` should cover its `surroundings`."""
    labels, tiles = np.empty(window.shape, np.uint32), {}
    windows = list(window.tiles(prediction.scene.tile))
    for number, one in enumerate(windows):
        tick = partial(progress, "Finding the objects", number / len(windows))
        labels[one.within(window)], tiles[one] = segment_tile(prediction, one, painted, tick)
    numbering = stitch(tiles, min_pixels(prediction))
    for one, lookup in numbering.lookups.items():
        labels[one.within(window)] = lookup.take(labels[one.within(window)])
    return FoundObjects(labels, numbering.classes, numbering.doubt)


@dataclass(frozen=True, eq=False)
class Fit:
    """A classifier, with how it reads the seeds that it was fitted to."""

    model: Model
    dab_ids: Array | None = None
    """0 and the painted ids, if each of those marks one object and not a class."""

    @classmethod
    def to_dabs(
        cls,
        examples: Sequence[Example],
        domain: Domain,
        settings: Settings,
        progress: Progress = silent,
    ) -> Self:
        """Three or more ids with one stroke each stand for objects, which are all of one class."""
        ids = np.unique(np.concatenate([one.ids for one in examples]))
        strokes = sum(len(np.unique(one.strokes[0][one.ids > ids[0]])) for one in examples)
        if len(ids) < 4 or strokes >= len(ids):
            return cls(learn(examples, domain, settings, progress))
        pooled = []
        for one in examples:
            ranks = np.append(0, ids).searchsorted(one.seeds)
            # Without an id of 1, the fit checks that the lowest one is not just another dab.
            pooled.append(replace(one, seeds=np.minimum(ranks, 2) + (ranks > 0)))
        model = learn(pooled, domain, settings, progress)
        return cls(replace(model, ids=tuple(ids[:2].tolist())), np.append(0, ids))

    def marks(self, seeds: Array) -> Array:
        """1 + the class of each painted pixel. Dabs with ids of their own get different marks."""
        if self.dab_ids is None:
            return self.model.marks(seeds)
        ranks = self.dab_ids.searchsorted(seeds)
        return np.where(ranks > 1, 2 + ranks % 250, ranks).astype(np.uint8)

    def detect(
        self, prediction: Prediction, window: Window, painted: Painted, progress: Progress = silent
    ) -> Detections:
        """The objects in a window, as (z, y, x). `painted` has this fit's `marks`."""
        found, ids = find_objects(prediction, window, painted, progress), self.model.id_array
        marks = painted[1][window.within(painted[0])]
        classes = np.minimum(found.classes, len(ids) - 1)
        return Detections(found.labels, ids[classes], marks > 1, marks == 1)

    def detect_all(self, image: ClassifierImage, seeds: Array) -> Detections:
        """The objects of a whole image, whose `seeds` are (z, y, x)."""
        whole = Window.whole(seeds.shape)
        return self.detect(image.prediction(self.model), whole, (whole, self.marks(seeds)))


def min_pixels(prediction: Prediction) -> float:
    """The minimum size of an object, in the image's own pixels."""
    scene = prediction.scene
    return prediction.model.morphology.min_pixels(scene.pyramid.spacing) / np.prod(scene.zoom)


def segment_tile(
    prediction: Prediction,
    window: Window,
    painted: Painted | None = None,
    tick: Callable[[], None] = lambda: None,
) -> tuple[Array, Pieces]:
    """Labels that count from 1 within the tile, and what `stitch` needs to know of them."""
    wide = surroundings(prediction, window)
    inputs, scores = inputs_of(prediction, wide, marks_in(painted, wide), tick)
    distances, inner = (
        distance_map_of(inputs, prediction.model.trained_for_objects, tick),
        window.within(wide),
    )
    vetoed = inputs.odds is not None and inputs.generation > 1
    mask = distances.foreground > (_VETOED_OUTLINE if vetoed else 0)
    if inputs.marks is not None:
        mask = np.where(inputs.marks, inputs.marks > 1, mask)
    saddle, spacing = prediction.model.morphology.saddle, 1 / np.maximum(inputs.radii, 1e-3)
    labels, peaks = basins(distances.height, mask, saddle, spacing)
    classes = obey(labels, peaks, distances.height, inputs)
    own, scores = labels[inner], scores[:, *inner]
    owners = own[inside := own > 0]
    sizes = np.bincount(owners, minlength=len(classes))
    rows = np.append(0, np.flatnonzero(sizes))
    numbers = (np.cumsum(sizes > 0) * (sizes > 0)).astype(np.uint32)
    belief = np.bincount(owners, expit(distances.foreground[inner][inside]), len(classes))[rows]
    votes, model = np.zeros((len(rows), len(scores))), prediction.model
    if len(scores) > 2 or model.has_dim_negatives:
        # Dabs lie in an object's core, and its rim is dimmer, so the core says most.
        core = distances.height[inner][inside] ** 4 if model.class_filters else 1
        for column, own_scores in zip(votes.T, scores, strict=True):
            column[:] = np.bincount(owners, core * own_scores[inside], len(classes))[rows]
    if not model.has_dim_negatives:
        votes[:, 0] = -np.inf
    seams, own = seams_of(labels, inner, numbers), numbers.take(own)
    return own, Pieces(sizes[rows], belief, votes, classes[rows], seams)
