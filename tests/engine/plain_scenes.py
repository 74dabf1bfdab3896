"""Generated scenes that a threshold solves, at any size, with a few strokes on each."""

from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.draw import line_nd

from tests.support import Scene


def _tube(shape, points, width):
    mask = np.zeros(shape, bool)
    for start, stop in pairwise(points):
        path = np.array(line_nd(start, stop, endpoint=True))
        for offset in np.ndindex(*[width] * len(shape)):
            places = path + np.array(offset)[:, None] - width // 2
            mask[tuple(places.clip(0, np.array(shape)[:, None] - 1))] = True
    return mask


def _ball(mask, centre, radius, value=True):
    window = tuple(
        slice(max(int(c - radius), 0), min(int(c + radius + 2), n))
        for c, n in zip(centre, mask.shape, strict=True)
    )
    squares = sum((x - c) ** 2 for x, c in zip(np.ogrid[window], centre, strict=True))
    mask[window][squares <= radius**2] = value
    return mask


def vessel(rng, shape):
    """It winds from one side to the other, along any axis."""
    along = np.linspace(0, 1, 60)
    axes = [0.5 + 0.2 * np.sin(rng.uniform(3, 9) * along + rng.uniform(0, 6)) for _ in shape]
    axes[rng.integers(len(shape))] = along
    points = np.array(axes).T * (np.array(shape) - 1)
    truth = _tube(shape, points, rng.choice([1, 1, 2, 3, 6]))
    return truth, _tube(shape, points[30:37], 1)


def line(rng, shape):
    """Straight, and often exactly along an axis or a diagonal."""
    direction = rng.permutation([1, *rng.choice([0, 1, -1, 0.37], len(shape) - 1)])
    points = (0.5 + np.outer(np.linspace(-0.4, 0.4, 11), direction)) * np.array(shape)
    return _tube(shape, points, rng.choice([1, 2, 4])), _tube(shape, points[4:6], 1)


def tree(rng, shape):
    """Branches that get thinner, with the stroke on the trunk."""
    root = np.array(shape) * rng.uniform(0.4, 0.6, len(shape))
    tips, truth = [root], np.zeros(shape, bool)
    for width in (5, 3, 2):
        steps = rng.normal(size=(len(tips), 2, len(shape)))
        steps *= 0.13 * min(shape) / np.linalg.norm(steps, axis=-1, keepdims=True)
        twigs = [(tip, tip + step) for tip, pair in zip(tips, steps, strict=True) for step in pair]
        if width == 5:
            stroke = _tube(shape, twigs[0], 1)
        for twig in twigs:
            truth |= _tube(shape, twig, width)
        tips = [end for _, end in twigs]
    return truth, stroke


def blob(rng, shape):
    """From a few pixels across to most of the image."""
    radius = np.exp(rng.uniform(np.log(3), np.log(0.4 * min(shape))))
    centre = np.array(shape) * rng.uniform(0.42, 0.58, len(shape))
    return tuple(_ball(np.zeros(shape, bool), centre, r) for r in (radius, min(radius / 2, 6)))


def ring(rng, shape):
    """No stroke marks its hole."""
    centre, radius = np.array(shape) / 2, rng.uniform(0.1, 0.35) * min(shape)
    wall = rng.choice([2, 5, radius / 3])
    truth = _ball(_ball(np.zeros(shape, bool), centre, radius), centre, radius - wall, False)
    centre[0] -= radius
    return truth, _ball(np.zeros(shape, bool), centre, radius / 2)


def shore(rng, shape):
    """It runs off the image, and may hold most of the frame."""
    places = [x / n for x, n in zip(np.ogrid[tuple(map(slice, shape))], shape, strict=True)]
    edge = rng.uniform(0.25, 0.75) + 0.1 * np.sin(7 * places[-1])
    ends = np.array(shape) * [[0.9] + [x] * (len(shape) - 1) for x in (0.3, 0.5)]
    return np.broadcast_to(places[0] > edge, shape).copy(), _tube(shape, ends, 3)


def spots(rng, shape):
    """Many, of which three are marked: a scene for `reach="image"`."""
    radius = min(rng.choice([3, 6, 14, 40]), min(shape) / 14)
    truth, stroke = np.zeros((2, *shape), bool)
    for n, centre in enumerate(rng.uniform(0.15, 0.95, (rng.choice([10, 40]), len(shape))) * shape):
        _ball(truth, centre, radius)
        _ball(stroke, centre, min(radius / 2, 4), n < 3 or stroke[tuple(centre.astype(int))])
    return truth, stroke


KINDS = {kind.__name__: kind for kind in (vessel, line, tree, blob, ring, shore, spots)}


def plain_scene(kind, shape, seed):
    """Bright or dark, grey or colored, on a flat or a sloping ground, with little or no noise."""
    rng = np.random.default_rng(seed)
    truth, stroke = KINDS[kind](rng, shape)
    slope = np.linspace(0, rng.choice([0, 0, 0.3]), shape[-1], dtype=np.float32)
    image = truth * np.float32(rng.choice([-1, 1])) + slope
    if rng.random() < 0.3 and truth.size <= 2048**2:
        image = image[..., None] * rng.uniform(0.6, 1, 3).astype(np.float32)
    noise = rng.choice([0, 0.02, 0.04, 0.06] if slope.any() else [0, 0.02, 0.04, 0.09])
    image += np.float32(noise) * rng.standard_normal(image.shape, np.float32)

    seeds, n = np.zeros(shape, np.uint8), shape[0]
    row = (n // 25,) if len(shape) == 2 else (n // 25, shape[1] // 2)
    length = rng.choice([0.15, 0.9])
    seeds[(*row, slice(shape[-1] // 20, int(shape[-1] * (0.05 + length))))] = 1
    seeds = ndimage.maximum_filter1d(seeds, 3, axis=-2) * ~truth
    seeds[stroke & truth] = 2
    return Scene(image, seeds, truth.astype(np.uint8) + 1)
