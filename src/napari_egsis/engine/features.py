"""The feature extractors, by the name that `Settings.features` gives them."""

from collections.abc import Callable

import numpy as np

from napari_egsis.engine import dinov2, texture
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.progress import Progress
from napari_egsis.settings import Settings

Extractor = Callable[[Picture, Settings, Progress], Array]
"""Gives a row of numbers for each superpixel."""


def standardise(features: Array) -> Array:
    """Give every column a mean of 0 and, unless it is constant, a deviation of 1."""
    deviation = features.std(axis=0)
    return (features - features.mean(axis=0)) / np.where(deviation > 1e-6, deviation, np.inf)


EXTRACTORS: dict[str, Extractor] = {
    "color": lambda picture, *_: picture.regions.means,
    "comatrix": lambda picture, *_: standardise(texture.comatrix(picture.levels, picture.regions)),
    "gabor": lambda picture, *_: standardise(texture.gabor(picture.levels, picture.regions)),
    "dinov2": lambda picture, settings, progress: dinov2.describe(
        picture, settings.model, progress
    ),
}


def principal_components(features: Array, count: int) -> Array:
    """Project rows on their `count` widest directions, scaled to a total variance of 1."""
    centred = (features - features.mean(axis=0)).astype(np.float32)
    _, directions = np.linalg.eigh((centred.T @ centred).astype(float))
    projected = centred @ directions[:, ::-1][:, :count].astype(np.float32)
    return projected / max(np.sqrt(projected.var(axis=0).sum()), 1e-9)
