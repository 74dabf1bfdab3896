"""The network's training samples: scenes, as the classifier sees them after a few strokes."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.draw import line
from skimage.morphology import skeletonize
from skimage.segmentation import expand_labels

from napari_egsis import Settings
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.instances.inputs import inputs_of
from napari_egsis.engine.network.planes import Plane
from napari_egsis.errors import InputError
from training.scenes import scene
from training.shapes import COMPACT, contacts, log_uniform

_CORE = 0.7
"""The target height is 1 beyond this share of an object's greatest depth."""


def sample(seed):
    """An (8, y, x) sample: the five inputs, the foreground, the height and each pixel's weight."""
    random = np.random.default_rng(seed)
    image, labels, unwanted, family = scene(random)
    if len(np.unique(labels)) < 4:
        return None
    depth, deepest = _depths(labels)
    seeds = _strokes(random, labels, depth, deepest, unwanted)
    if len(np.unique(seeds)) < 3:
        return None
    training_image = ClassifierImage(np.moveaxis(image, -1, 0)[:, None], None)
    domain = Domain(2, image.shape[2])
    try:
        model = learn([Example(training_image, seeds[None])], domain, Settings())
    except InputError:  # The strokes missed the background.
        return None
    whole = Window.whole((1, *seeds.shape))
    inputs, _ = inputs_of(training_image.prediction(model), whole, None, lambda: None)
    labels, marks = _corrected(random, labels, depth, deepest, seeds, inputs.odds[0])
    usual = np.median(deepest[deepest > 0])
    radius = usual * np.exp(random.normal(0.05, 0.27))  # Strokes tell the size only roughly.
    inputs = replace(inputs, marks=marks[None], radii=np.array([0, radius, radius]))
    plane = Plane.of(inputs, (1, 2), 0)
    planes, grid, zooms = plane.inputs(inputs), plane.grid_shape, plane.zooms
    height = (depth - 0.5) / (_CORE * np.minimum(deepest, 1.5 * usual)[labels] + 1e-6)
    if family not in COMPACT:  # A thin arm's ridge must stay as high as the body's.
        ridges = skeletonize((labels > 0) & (ndimage.maximum_filter(labels, 3) == labels))
        aside = ndimage.distance_transform_edt(~ridges)
        height = np.maximum(height, (depth - 0.5) / (depth - 0.5 + aside).clip(0.5))
    areas = np.bincount(labels.ravel())
    weights = np.sqrt(np.pi * usual**2 / np.maximum(areas, 1)).clip(0.8, 2.5)
    weights[0] = 1
    seams = ndimage.distance_transform_edt(~contacts(expand_labels(labels, 1))) < usual / 3 + 1
    targets = [labels > 0, height.clip(0, 1) * (labels > 0), weights[labels] * (1 + seams / 2)]
    places = (np.indices(grid) + 0.5 - plane.origin[:, None, None]) / zooms[0] - 0.5
    targets = [
        ndimage.map_coordinates(np.float32(one), places, order=1, mode="nearest") for one in targets
    ]
    return np.concatenate([planes, targets]).astype(np.float16)


def _depths(labels):
    """Each pixel's distance from its object's outline, and each object's greatest distance."""
    depth, deepest = np.zeros(labels.shape), np.zeros(labels.max() + 1)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
            own = ndimage.distance_transform_edt(labels[box] == number)
            depth[box], deepest[number] = depth[box] + own, own.max()
    return depth, deepest


def _dab(random, labels, depth, deepest, number, size):
    core = (labels == number) & (depth >= random.uniform(0.3, 0.7) * deepest[number])
    pixels = np.argwhere(core)
    near = np.linalg.norm(pixels - random.choice(pixels), axis=1) <= size * deepest[number]
    return tuple(pixels[near].T)


def _strokes(random, labels, depth, deepest, unwanted):
    seeds, side = np.zeros(labels.shape, np.uint8), len(labels)
    for _ in range(random.integers(2, 8)):
        seeds[line(*random.integers(side, size=4))] = 1
    if len(others := np.argwhere(ndimage.binary_erosion(unwanted, iterations=2))):
        for y, x in random.choice(others, 5):
            seeds[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] = 1
    seeds = ndimage.maximum_filter(seeds, random.integers(2, 6))
    seeds[ndimage.binary_dilation(labels > 0, iterations=random.integers(1, 4))] = 0
    size, present = random.choice([0.4, 0.8, 3, 30]), np.flatnonzero(deepest)
    for number in random.permutation(present)[: random.integers(3, 11)]:
        seeds[_dab(random, labels, depth, deepest, number, size)] = 2
    return seeds


def _corrected(random, labels, depth, deepest, seeds, odds):
    """Add dabs that the classifier has not learned from, which the network must still obey."""
    marks, present = seeds * (random.random() < 0.7), np.flatnonzero(deepest)
    weakest = present[np.argsort(ndimage.mean(odds, labels, present))[:8]]
    for number in random.permutation(np.union1d(weakest, random.choice(present, 4)))[:5]:
        if not seeds[labels == number].any():
            false = random.random() < 0.2
            dab = _dab(random, labels, depth, deepest, number, log_uniform(random, 0.1, 0.6))
            marks[dab] = 1 if false else 2
            if false:
                labels = labels * (labels != number)
            elif random.random() < 0.3:  # Pretend that the classifier missed this object.
                missed = ndimage.gaussian_filter(np.float32(labels == number), 1.5)
                odds -= random.uniform(2, 9) * missed
    return labels, marks
