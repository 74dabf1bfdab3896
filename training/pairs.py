"""Samples for the network that follows objects: its inputs and the true mask, from a stack."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from napari_egsis import Segmenter
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.image.masks import bounds, joined
from napari_egsis.engine.propagation.filters import block_means
from napari_egsis.engine.propagation.object_model import ObjectModel
from napari_egsis.engine.propagation.sections import Section, signed_distance
from training.shapes import log_uniform
from training.stacks import DEPTH, noise, stack

_CROP, _MIN_AREA = 80, 16


def samples(seed):
    """Arrays of (plane, y, x): the inputs, the target, and a mask of what lies in the image."""
    random = np.random.default_rng(seed)
    image, labels = stack(random)
    levels = np.uint16(16383 * (image - image.min()) / np.ptp(image))[None]
    wanted = [10, 11, 12] if labels.max() >= 10 else [2, 3]
    areas = np.isin(labels, wanted).sum(axis=(1, 2))
    index = random.choice(np.flatnonzero(areas >= 0.4 * areas.max()))
    wanted = [own for own in wanted if (labels[index] == own).sum() >= _MIN_AREA]
    wanted = wanted[:1] if wanted[:1] == [2] and random.random() < 0.5 else wanted
    if not wanted:
        return []
    marked = (
        wanted if random.random() < 0.7 and wanted[0] >= 10 else wanted[: random.integers(1, 3)]
    )
    known = np.where(np.isin(labels, marked), labels, 1)
    found = list(_marked_slice(random, levels, index, known[index]))
    for own in wanted:
        found += _steps(random, levels, index, labels == own, (known > 1) & (known != own))
    return found


def _marked_slice(random, levels, index, truth):
    """The seeded engine's result, and a wrong outline with a few strokes, to be improved."""
    seeds = _strokes(random, truth)
    if len(np.unique(seeds)) < 3:
        return
    result = Segmenter(levels[0, index]).segment(seeds)
    for own in np.unique(result[result > 1]):
        marks = np.where(seeds == own, 1, -1) * (seeds > 0)
        tasks = [(result == own, marks)]
        if random.random() < 0.5:
            tasks.append((_distorted(random, truth == own, 3), _thinned(random, marks)))
        for mask, given in tasks:
            model, others = _model(levels, index, mask), (result > 1) & (result != own) & ~mask
            yield _sample(random, model, (index, index), mask, others, given, truth == own)


def _thinned(random, marks):
    """Some of the marks: those of one side or of both, in a part of the slice."""
    kept = (random.random(3) < 0.7)[marks]
    return marks * (kept & (noise(random, 20, shape=marks.shape) > random.uniform(-3, 0.5)))


def _steps(random, levels, index, body, others):
    """Steps from slice to slice, of which some have a few strokes."""
    model = _model(levels, index, _distorted(random, body[index]))
    for then in range(DEPTH):
        now = then + (np.sign(then - index) or random.choice([-1, 1]))
        shown = body[then]
        if not shown.any() and random.random() < 0.4:  # A track may have run past the end.
            shown = body[then - np.sign(then - index)]
        if not 0 <= now < DEPTH or shown.sum() < _MIN_AREA:
            continue
        mask, truth, marks = _distorted(random, shown), body[now], np.zeros(body.shape[1:])
        if ndimage.label(truth)[1] > 1:
            truth = joined(truth, ndimage.maximum_filter(shown, 15))
        if random.random() < 0.12:
            seeds = _strokes(random, np.where(truth, 2, 1 + 2 * others[now]))
            marks = _thinned(random, np.array([0, -1, 1, -1])[seeds])
        beside = others[then] & ~mask & (random.random() < 0.7)
        yield _sample(random, model, (now, then), mask, beside, marks, truth)


def _model(levels, index, mask):
    return ObjectModel(levels, index, Section.of(mask, Window.whole(mask.shape), mask.shape))


def _sample(random, model, indices, mask, others, marks, truth):
    window = model.around(bounds(mask).scaled(1 / model.width))
    area, views = model.native(window).slices, [model.view(z, window) for z in indices]
    masks = model.coarse(mask[area]), model.coarse(others[area])
    planes = model.inputs(*views, *masks, model.coarse_marks(marks[area]))
    target = block_means(np.float32(truth[area]), model.width)
    corner = (np.array(window.shape) - _CROP) / 2
    corner = np.round(corner + random.uniform(-0.6, 0.6, 2) * abs(corner))
    have, want = Window.whole(window.shape), Window.of(corner, corner + _CROP)
    return np.float16([placed(one, have, want) for one in (*planes, target, np.ones_like(target))])


def _distorted(random, mask, strength=1):
    """A mask with errors like those of an earlier step."""
    depth = signed_distance(mask)
    size = strength * depth.max() * log_uniform(random, 0.02, 0.25)
    errors = noise(random, depth.max() * log_uniform(random, 0.3, 1.5), shape=mask.shape)
    found = depth + size * (errors + random.normal(0, 0.5)) > 0
    return found if found.any() else mask


def _strokes(random, truth):
    """A line, a dab or a core in each object, and an uneven, often broken loop around them all."""
    seeds, outside = np.zeros(truth.shape, np.uint8), ndimage.distance_transform_edt(truth == 1)
    radius = max(np.sqrt((truth > 1).sum() / np.pi), 6)

    def wobble(scale):
        return noise(random, scale, shape=truth.shape)

    gap = radius * log_uniform(random, 0.2, 1.2) * np.exp(random.uniform(0, 0.5) * wobble(20))
    loop = abs(outside - gap - 2) < random.uniform(0.6, 2)
    seeds[loop & (truth == 1) & (wobble(20) > random.uniform(-4, 0))] = 1
    for own in np.unique(truth[truth > 1]):
        depth, kind = ndimage.distance_transform_edt(truth == own), random.random()
        bent = depth * (1 + 0.15 * wobble(8)) / depth.max()
        if kind < 0.45 or ndimage.binary_fill_holes(depth).sum() > 1.2 * (depth > 0).sum():
            stroke = skeletonize(bent > 0.25) & (wobble(20) > random.uniform(-5, -0.5))
            stroke = ndimage.maximum_filter(stroke, random.choice([1, 1, 2, 3, 5]))
        elif kind < 0.75:
            stroke = bent > random.uniform(0.3, 0.85)
        else:
            stroke = abs(bent - random.uniform(0.3, 0.7)) * depth.max() < 0.7
            stroke &= wobble(13) > random.uniform(-2, 0)
        seeds[stroke & (depth > 1)] = own
    return seeds
