"""The feature extractors, by the name that `Settings.features` gives them."""

from collections.abc import Callable

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeded.features import dinov2, texture
from napari_egsis.engine.seeded.picture import Picture
from napari_egsis.settings import Settings

Extractor = Callable[[Picture, Settings, Progress], Array]
"""Returns a row of features for each superpixel."""


def standardise(features: Array) -> Array:
    """Give every column a mean of 0 and, unless it is constant, a deviation of 1."""
    deviation = features.std(axis=0)
    return (features - features.mean(axis=0)) / np.where(deviation > 1e-6, deviation, np.inf)


EXTRACTORS: dict[str, Extractor] = {
    "color": lambda picture, *_: picture.superpixels.means,
    "comatrix": lambda picture, *_: standardise(
        texture.comatrix(picture.levels, picture.superpixels)
    ),
    "gabor": lambda picture, _, progress: standardise(
        texture.gabor(picture.levels, picture.superpixels, progress)
    ),
    "dinov2": lambda picture, settings, progress: dinov2.describe(
        picture, settings.model, progress
    ),
}
