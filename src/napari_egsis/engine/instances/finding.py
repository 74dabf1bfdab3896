"""Find the objects of an image, tile by tile."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain, Model
from napari_egsis.engine.classifier.prediction import Painted, Prediction, marks_in
from napari_egsis.engine.instances.dabs import obey
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.relief import cues_of, relief_of, surroundings
from napari_egsis.engine.instances.stitching import Pieces, seams_of, stitch
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.settings import Settings


@dataclass(frozen=True, eq=False)
class Objects:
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
) -> Objects:
    """In a window of the image's own pixels. `painted` should cover its `surroundings`."""
    labels, tiles = np.empty(window.shape, np.uint32), {}
    windows = list(window.tiles(prediction.scene.tile))
    for number, one in enumerate(windows):
        tick = partial(progress, "Finding the objects", number / len(windows))
        labels[one.within(window)], tiles[one] = part_tile(prediction, one, painted, tick)
    numbering = stitch(tiles, least_pixels(prediction))
    for one, lookup in numbering.lookups.items():
        labels[one.within(window)] = lookup.take(labels[one.within(window)])
    return Objects(labels, numbering.classes, numbering.doubt)


def look_alikes(example: Example, domain: Domain, settings: Settings) -> Array:
    """The labels. Three or more ids with a stroke each stand for objects, and not for classes."""
    ids = np.unique(example.ids)
    if len(ids) < 4 or len(np.unique(example.strokes[0][example.ids > ids[0]])) >= len(ids):
        return objects_of(example, learn([example], domain, settings)).labels
    ranks, whole = np.append(0, ids).searchsorted(example.seeds), Window.whole(example.seeds.shape)
    # Without an id of 1, the fit checks that the lowest one is not just another dab.
    pooled = np.minimum(ranks, 2) + (ranks > 0)
    model = learn([Example(example.specimen, pooled)], domain, settings)
    marks = np.where(ranks > 1, 2 + ranks % 250, ranks).astype(np.uint8)
    return find_objects(example.specimen.prediction(model), whole, (whole, marks)).labels


def objects_of(example: Example, model: Model) -> Objects:
    """Of an image whose seeds cover it."""
    whole = Window.whole(example.seeds.shape)
    return find_objects(
        example.specimen.prediction(model), whole, (whole, model.marks(example.seeds))
    )


def least_pixels(prediction: Prediction) -> float:
    """The least size of an object, in the image's own pixels."""
    scene = prediction.scene
    return prediction.model.morphology.least_pixels(scene.pyramid.spacing) / np.prod(scene.zoom)


def part_tile(
    prediction: Prediction,
    window: Window,
    painted: Painted | None = None,
    tick: Callable[[], None] = lambda: None,
) -> tuple[Array, Pieces]:
    """Labels that count from 1 within the tile, and what `stitch` needs to know of them."""
    wide = surroundings(prediction, window)
    cues, scores = cues_of(prediction, wide, marks_in(painted, wide), tick)
    relief, inner = relief_of(cues, tick), window.within(wide)
    mask = relief.foreground > 0
    if cues.marks is not None:
        mask = np.where(cues.marks, cues.marks > 1, mask)
    saddle, spacing = prediction.model.morphology.saddle, 1 / np.maximum(cues.radii, 1e-3)
    labels, peaks = basins(relief.height, mask, saddle, spacing)
    classes = obey(labels, peaks, relief.height, cues)
    own, scores = labels[inner], scores[:, *inner]
    owners = own[inside := own > 0]
    sizes = np.bincount(owners, minlength=len(classes))
    rows = np.append(0, np.flatnonzero(sizes))
    numbers = (np.cumsum(sizes > 0) * (sizes > 0)).astype(np.uint32)
    belief = np.bincount(owners, expit(relief.foreground[inner][inside]), len(classes))[rows]
    votes, model = np.zeros((len(rows), len(scores))), prediction.model
    if len(scores) > 2 or model.has_dim_twins:
        # Dabs lie in an object's core, and its rim is dimmer, so the core says most.
        core = relief.height[inner][inside] ** 4 if model.class_filters else 1
        for column, own_scores in zip(votes.T, scores, strict=True):
            column[:] = np.bincount(owners, core * own_scores[inside], len(classes))[rows]
    if not model.has_dim_twins:
        votes[:, 0] = -np.inf
    seams, own = seams_of(labels, inner, numbers), numbers.take(own)
    return own, Pieces(sizes[rows], belief, votes, classes[rows], seams)
