"""Other seeded segmenters, each a function of a sample's inputs. None sees the truth."""

import warnings

import cv2
import numpy as np
from skimage.feature import multiscale_basic_features
from skimage.segmentation import random_walker as skimage_walker
from sklearn.ensemble import RandomForestClassifier

from napari_egsis.scoring.baseline import blind_fill

_TRAINING_PIXELS = 20_000


def nearest_seed(inputs, spacing):
    return blind_fill(inputs.seeds, spacing)


def grabcut(inputs, _spacing=None):
    """OpenCV's, with 5 iterations from the nearest-seed fill. For planes of two classes."""
    return grabcut_from(inputs, grabcut_start(inputs.seeds))


def grabcut_start(seeds):
    likely = np.where(blind_fill(seeds, None) == 2, cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    return np.select([seeds == 1, seeds == 2], [cv2.GC_BGD, cv2.GC_FGD], likely).astype(np.uint8)


def grabcut_from(inputs, start):
    image, mask = inputs.image, start.copy()
    if image.ndim == 2:
        grey = cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        image = np.dstack([grey] * 3)
    cv2.setRNGSeed(0)
    cv2.grabCut(image, mask, None, None, None, 5, cv2.GC_INIT_WITH_MASK)
    return 1 + mask % 2


def random_walker(inputs, _spacing):
    """scikit-image's, with beta 1000, and slice by slice on a volume."""
    if inputs.seeds.ndim == 3:
        return np.array(
            [_walk(*pair, None) for pair in zip(inputs.image, inputs.seeds, strict=True)]
        )
    return _walk(inputs.image, inputs.seeds, inputs.channel_axis)


def _walk(image, seeds, channel_axis):
    ids, numbers = np.unique(seeds, return_inverse=True)
    if len(ids) < 3:
        return np.full_like(seeds, max(ids[-1], 1))
    with warnings.catch_warnings(action="ignore"):  # It warns of probabilities just outside 0 to 1.
        found = skimage_walker(_unit(image), numbers, 1000, "bf", channel_axis=channel_axis)
    return ids[found]


def random_forest(inputs, _spacing):
    """scikit-learn's, with 30 trees of depth 10 on scikit-image's multiscale features."""
    features = multiscale_basic_features(_unit(inputs.image), channel_axis=inputs.channel_axis)
    features, seeds = features.reshape(inputs.seeds.size, -1), inputs.seeds.ravel()
    taught = np.random.default_rng(0).permutation(np.flatnonzero(seeds))[:_TRAINING_PIXELS]
    forest = RandomForestClassifier(30, max_depth=10, random_state=0)
    predicted = forest.fit(features[taught], seeds[taught]).predict(features)
    return np.where(seeds > 0, seeds, predicted).reshape(inputs.seeds.shape)


def _unit(image):
    return (image - image.min()) / float(np.ptp(image))
