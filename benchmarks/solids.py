"""Generated volumes of kinds that the evaluation data lacks: (image, seeds, truth, spacing)."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

_SIDE = 112


def strokes(truth):
    """On one plane: a line along each object, and a loop around them all."""
    seeds = np.uint8(abs(ndimage.distance_transform_edt(truth == 1) - 9) < 1)
    for own in np.unique(truth[truth > 1]):
        depth = ndimage.distance_transform_edt(truth == own)
        line = ndimage.binary_dilation(skeletonize(depth > 0), iterations=2)
        seeds[line & (depth > depth.max() / 3)] = own
    return seeds


def marked(truth, *indices, axis=0):
    seeds = np.zeros(truth.shape, np.uint8)
    for index in indices:
        np.moveaxis(seeds, axis, 0)[index] = strokes(truth.take(index, axis))
    return seeds


def photographed(bright, random, noise=0.15):
    return np.float32(
        ndimage.gaussian_filter(1.0 * bright, (0, 1, 1)) + random.normal(0, noise, bright.shape)
    )


def tube(ys, xs, radii):
    """A disk on each slice."""
    y, x = np.mgrid[:_SIDE, :_SIDE]
    ys, xs, radii = (np.reshape(one, (-1, 1, 1)) for one in np.broadcast_arrays(ys, xs, radii))
    return np.hypot(y - ys, x - xs) < radii


def ball(centre, radius, depth=48, step=1):
    z = step * (np.arange(depth) - centre[0])
    return tube(*centre[1:], np.sqrt(np.maximum(radius**2 - z**2, 0)))


def _scene(random, objects, *indices, others=False, axis=0, step=1, noise=0.15):
    truth = np.ones(objects[0].shape, np.uint8)
    for own, mask in enumerate(objects, 2):
        truth[mask] = own
    image = photographed((truth > 1) | others, random, noise)
    return image, marked(truth, *indices, axis=axis), truth, (step, 1, 1)


def _wandering(random, depth=40, pace=1.0):
    phases = random.uniform(0, 7, (2, 1)) + pace * np.arange(depth) / 9
    return tube(*(56 + 24 * np.sin(phases * [[1], [0.7]])), random.uniform(6, 11))


def _branching(random, index, *, one=False):
    spread = np.maximum(np.arange(40) - 14, 0) * random.uniform(0.9, 1.4)
    first, second = tube(56, 56 - spread, 9), tube(50, 56 + spread, 8)
    image, seeds, truth, spacing = _scene(random, [first | second], index)
    return image, marked(first + 1, index) if one else seeds, truth, spacing


def _touching(random, both):
    radius = random.uniform(13, 17)
    one, other = ball((22, 56, 40), radius), ball((25, 58, 38 + 2 * radius), radius)
    return _scene(random, [one, other] if both else [one], 23, others=other)


def _stacked(random):
    """A second ball starts two slices after the first has ended."""
    one, other = ball((5, 56, 56), 16, 20, 4), ball((15, 60, 52), 20, 20, 4)
    return _scene(random, [one], 5, others=other, step=4)


def _apart(random):
    image, seeds, truth, spacing = _scene(random, [ball((24, 56, 56), 18)], 24)
    seeds[30], seeds[24] = seeds[24] == 1, 2 * (seeds[24] == 2)
    return image, seeds, truth, spacing


def _crossed(random):
    image, seeds, truth, spacing = _scene(random, [ball((24, 56, 56), 18)], 24)
    return image, np.maximum(seeds, marked(truth, 56, axis=1)), truth, spacing


def _film(random):
    starts = np.array([[30, 30], [30, 80], [80, 35], [75, 80], [54, 56]])[..., None]
    paths = starts + random.normal(0, 0.7, (5, 2, 1)) * np.arange(30)
    paths += random.normal(0, 0.8, paths.shape).cumsum(axis=2)
    return _scene(random, [tube(*path, 8) for path in paths], 0)


def _hollow(random):
    return _scene(random, [ball((24, 56, 56), 22) & ~ball((24, 56, 56), 14)], 24)


def _slanting(random):
    """Nearly along the slices."""
    z, y, x = np.mgrid[:40, :_SIDE, :_SIDE]
    return _scene(random, [np.hypot(z - 20 - random.uniform(0.15, 0.3) * (x - 56), y - 56) < 5], 20)


def _abreast(random, both):
    """Two tubes come together, run side by side, and part."""
    gap = 9 + np.maximum(abs(np.arange(40) - 22) - 8, 0) * random.uniform(0.6, 1)
    sway = 10 * np.sin(np.arange(40) / 6)
    one, other = tube(56 + sway, 56 - gap, 9.5), tube(56 + sway, 56 + gap, 9.5)
    return _scene(random, [one, other] if both else [one], 2, others=other, step=3)


def _ring(random):
    """It stands upright, and is marked where a slice cuts it once."""
    z, y, x = np.mgrid[:64, :_SIDE, :_SIDE]
    image, seeds, truth, spacing = _scene(
        random, [np.hypot(np.hypot(z - 32, x - 56) - 22, y - 56) < 7], 32
    )
    seeds[32] = strokes(np.where(x[0] < 56, truth[32], 1))
    return image, seeds, truth, spacing


def _crisp(random):
    _, seeds, truth, spacing = _scene(random, [ball((24, 56, 56), random.uniform(8, 20))], 24)
    return truth + random.normal(0, 0.05, truth.shape), seeds, truth, spacing


def heart(random):
    """A wall between two bright chambers, beside a lung that is as dark as the wall."""
    sway, radii = np.linspace(-4, 4, 9), np.linspace(17, 11, 9)
    inner, wall = tube(56 + sway, 64, radii), tube(56 + sway, 64, radii + 7)
    truth = np.select([inner, wall, tube(56 + sway, 44, radii + 4)], [4, 3, 2], 1).astype(np.uint8)
    lung = tube(np.zeros(9), 112, 80)
    image = np.where(truth > 1, np.array([0, 0, 0.8, 0.25, 1])[truth], np.where(lung, 0.22, 0.5))
    return photographed(image, random, 0.04), marked(truth, 4), truth, (6, 1, 1)


SOLIDS = {
    "crisp ball": _crisp,
    "small ball": lambda r: _scene(r, [ball((24, 56, 56), 5)], 24),
    "thin tube": lambda r: _scene(r, [tube(56, 36 + np.arange(40), 2.5)], 20),
    "ring, from one side": _ring,
    "fork, from a branch": lambda r: _branching(r, 36, one=True),
    "tubes abreast, two ids": lambda r: _abreast(r, True),
    "tubes abreast, one wanted": lambda r: _abreast(r, False),
    "ball": lambda r: _scene(r, [ball((24, 56, 56), r.uniform(10, 22))], 24),
    "ball, marked near its top": lambda r: _scene(r, [ball((24, 56, 56), 20)], 7),
    "ball in noise": lambda r: _scene(r, [ball((24, 56, 56), 18)], 24, noise=0.4),
    "ball, thick slices": lambda r: _scene(
        r, [ball((6, 56, 56), r.uniform(20, 30), 13, 6)], 6, step=6
    ),
    "ball, marked from the side": lambda r: _scene(r, [ball((24, 56, 56), 15)], 56, axis=1),
    "ball, marked in two planes": _crossed,
    "ball, background on another slice": _apart,
    "hollow ball": _hollow,
    "wandering tube": lambda r: _scene(r, [_wandering(r)], 20),
    "wandering tube, thick slices": lambda r: _scene(r, [_wandering(r, 20, 2.5)], 10, step=5),
    "wandering tube, three slices": lambda r: _scene(r, [_wandering(r)], 4, 20, 35),
    "slanting tube": _slanting,
    "fork, from the stem": lambda r: _branching(r, 4),
    "touching balls, two ids": lambda r: _touching(r, True),
    "touching balls, one wanted": lambda r: _touching(r, False),
    "ball above another": _stacked,
    "film of five cells": _film,
    "wall between two chambers": heart,
}
