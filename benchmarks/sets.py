"""The evaluation sets, as arrays."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import convex_hull_image

from napari_egsis import Settings
from napari_egsis.engine.image.layout import layout_for
from napari_egsis.engine.progress import silent
from napari_egsis.engine.seeded.constants import constants_for
from napari_egsis.engine.seeded.method import DefaultMethod
from napari_egsis.engine.seeded.picture import prepare_picture, read_colors
from napari_egsis.engine.seeds import read_box, read_seeds
from napari_egsis.io.cases import Inputs, load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from napari_egsis.io.source.overrides import Overrides
from napari_egsis.scoring.pairing import pair
from napari_egsis.workflows.datasets.recipe import Recipe

DATA = Path(os.environ.get("EGSIS_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    truth: np.ndarray
    recipe: Recipe

    def iou(self, labels):
        return pair(labels, self.truth, seeds=self.inputs.seeds).overlaps()[:, 3].mean()

    def with_seeds(self, seeds):
        return replace(self, inputs=replace(self.inputs, seeds=seeds))

    def with_settings(self, **changes):
        settings = replace(self.recipe.settings, **changes)
        return replace(self, recipe=replace(self.recipe, settings=settings))


class Variants:
    """A sample whose superpixels are found once, to be segmented by the graph alone."""

    def __init__(self, sample):
        inputs, recipe = sample.inputs, sample.recipe
        layout = layout_for(inputs.image, inputs.seeds, None, inputs.channel_axis, inputs.spacing)
        self._sample, shape = sample, layout.volume_shape
        self._picture = prepare_picture(*read_colors(inputs.image, layout), layout, recipe.settings)
        if inputs.box is None:
            self._given = read_seeds(inputs.seeds, shape), None
        else:
            self._given = read_box(inputs.box, inputs.seeds, shape), inputs.box.reshape(shape) > 0

    def iou(self, constants, **changes):
        settings = replace(self._sample.recipe.settings, **changes)
        method = DefaultMethod(self._picture, settings, constants_for(settings, constants), silent)
        return self._sample.iou(method.decide(*self._given, settings, silent).labels)


def _stored(folder, seeds, spacing=None, **recipe):
    samples = []
    for case in find_cases(DATA / folder, seeds):
        inputs = load_inputs(case, Overrides(spacing=spacing))
        if inputs.seeds.any():  # One of GrabCut's boxes holds its whole image.
            truth = load_truths(case, inputs.source)[0].labels
            samples.append(Sample(inputs, truth, Recipe(**recipe)))
    return samples


def _banded(source, widths, deepest=0.5):
    """Trimaps made from the truth, whose band reaches `widths` inwards and outwards.

    The band ends at the share `deepest` of the object's greatest depth.
    """
    samples = []
    for number, sample in enumerate(load(source)):
        inside = sample.truth > (0 if source == "lasso" else 1)
        inward, outward = widths(np.random.default_rng(number), inside)
        depth, distance = (ndimage.distance_transform_edt(side) for side in (inside, ~inside))
        core = depth > np.minimum(inward, deepest * depth.max())
        outside = distance > np.minimum(outward, distance.max() / 2 if source == "objects" else 1e9)
        samples.append(sample.with_seeds(np.uint8(2) * core + outside))
    return samples


def _narrow(random, inside):
    """The band is 24 pixels wide, and the outline wanders from one side of it to the other."""
    noise = Image.fromarray(random.standard_normal((5, 5), np.float32))
    lean = np.tanh(2 * np.array(noise.resize(inside.shape[::-1], Image.Resampling.BICUBIC)))
    return 12 + 10 * lean, 12 - 10 * lean


def _lopsided(random, _inside):
    return random.permutation([3, 17])


def _wandering(widest, knots):
    """Each side's width wanders by itself, between 2 pixels and `widest`."""

    def widths(random, inside):
        scale = np.divide(inside.shape, knots)
        return [
            ndimage.zoom(random.uniform(2, widest, (knots, knots)), scale, order=1)
            for _ in range(2)
        ]

    return widths


def _hull(_random, inside):
    """A loose loop that follows no concavity, around a core."""
    return 15, 1e9 * ndimage.binary_dilation(convex_hull_image(inside), iterations=8)


def _enlarged(source, factor):
    """Bicubic copies with fresh noise, as a camera with more pixels would take them."""
    samples = []
    for number, sample in enumerate(load(source)):
        seeds, truth = (
            a.repeat(factor, 0).repeat(factor, 1) for a in (sample.inputs.seeds, sample.truth)
        )
        image = np.array(Image.fromarray(sample.inputs.image).resize(seeds.shape[::-1]), np.int16)
        image += np.random.default_rng(number).integers(-3, 4, image.shape, np.int16)
        inputs = replace(sample.inputs, image=image.clip(0, 255).astype(np.uint8), seeds=seeds)
        samples.append(Sample(inputs, truth, sample.recipe))
    return samples


_EVERYWHERE = Settings(reach="image")
SETS: dict[str, Callable[[], list[Sample]]] = {
    "lasso": lambda: _stored("grabcut", "lasso"),
    "lopsided": lambda: _banded("lasso", _lopsided),
    "wobbly": lambda: _banded("lasso", _wandering(20, 8)),
    "narrow": lambda: _banded("objects", _narrow, 0.7),
    "narrow photos": lambda: _banded("photos", _narrow, 0.7),
    "uneven": lambda: _banded("objects", _wandering(60, 5)),
    "hull": lambda: _banded("objects", _hull),
    "sparse": lambda: _stored("grabcut", "scribbles-sparse"),
    "dense": lambda: _stored("grabcut", "scribbles-dense"),
    "objects": lambda: _stored("objects", "seeds"),
    "photos": lambda: _stored("photos", "seeds"),
    "cardiac": lambda: _stored("cardiac", "seeds", spacing=(6, 1, 1)),
    "organelles": lambda: _stored("organelles", "seeds", spacing=(10, 1, 1)),
    "nuclei": lambda: _stored("nuclei", "seeds", settings=_EVERYWHERE),
    "cells": lambda: _stored("cells", "seeds", settings=_EVERYWHERE),
    "tissue": lambda: _stored("tissue", "seeds", settings=_EVERYWHERE),
    "rect": lambda: _stored("grabcut", "rect"),
}


@cache
def load(name):
    """In order of name. "objects ×4" is that set with four times the pixels along each axis."""
    source, _, factor = name.partition(" ×")
    return _enlarged(source, int(factor)) if factor else SETS[name]()
