"""The evaluation sets, as arrays."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_egsis import Settings
from napari_egsis.batch.recipe import Recipe
from napari_egsis.io.cases import Inputs, load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from napari_egsis.scoring.metrics import overlaps
from napari_egsis.scoring.pairing import pair

DATA = Path(os.environ.get("EGSIS_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    truth: np.ndarray
    recipe: Recipe

    def iou(self, labels):
        return overlaps(pair(labels, self.truth))[:, 3].mean()

    def with_seeds(self, seeds):
        return replace(self, inputs=replace(self.inputs, seeds=seeds))

    def with_settings(self, **changes):
        settings = replace(self.recipe.settings, **changes)
        return replace(self, recipe=replace(self.recipe, settings=settings))


def _stored(folder, seeds, **recipe):
    samples = []
    for case in find_cases(DATA / folder, seeds):
        inputs = load_inputs(case)
        if inputs.seeds.any():  # One of GrabCut's boxes holds its whole image.
            samples.append(Sample(inputs, load_truths(case, None)[0], Recipe(**recipe)))
    return samples


def _banded(widths):
    """Trimaps made from the truth, whose band reaches `widths` inwards and outwards."""
    samples = []
    for number, sample in enumerate(load("lasso")):
        inside = sample.truth > 0
        inward, outward = widths(np.random.default_rng(number), inside.shape)
        depth, distance = (ndimage.distance_transform_edt(side) for side in (inside, ~inside))
        core = depth > np.minimum(inward, depth.max() / 2)
        samples.append(sample.with_seeds(np.uint8(2) * core + (distance > outward)))
    return samples


def _lopsided(random, _shape):
    return random.permutation([3, 17])


def _wobbly(random, shape):
    """Each side's width wanders between 2 and 20 pixels."""
    return [
        ndimage.zoom(random.uniform(2, 20, (8, 8)), np.divide(shape, 8), order=1) for _ in range(2)
    ]


SETS: dict[str, Callable[[], list[Sample]]] = {
    "lasso": lambda: _stored("grabcut", "lasso"),
    "lopsided": lambda: _banded(_lopsided),
    "wobbly": lambda: _banded(_wobbly),
    "sparse": lambda: _stored("grabcut", "scribbles-sparse"),
    "dense": lambda: _stored("grabcut", "scribbles-dense"),
    "objects": lambda: _stored("objects", "seeds"),
    "cardiac": lambda: _stored("cardiac", "seeds", spacing=(6, 1, 1)),
    "nuclei": lambda: _stored("nuclei", "seeds", settings=Settings(reach="image")),
    "rect": lambda: _stored("grabcut", "rect"),
}


@cache
def load(name):
    """In order of name. Constants were fitted on `[0::2]`, and `[1::2]` is the check."""
    return SETS[name]()
