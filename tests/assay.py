"""A generated assay: 25 cells per well, of which a chosen number are positive for a marker."""

import numpy as np
from scipy import ndimage

SHAPE = (170, 170)
PLACES = [(21 + 32 * row, 21 + 32 * column) for row in range(5) for column in range(5)]
Y, X = np.indices(SHAPE)
CELLS = sum(n * (np.hypot(Y - y, X - x) < 9) for n, (y, x) in enumerate(PLACES, 1))
CENTRES = tuple(np.transpose(PLACES))


def positives(count):
    """Which cells are positive, in the order of `PLACES`."""
    return np.random.default_rng(count).permutation(len(PLACES)) < count


def stained(levels, seed=0):
    """One channel, in which each cell has its level above a camera's offset and noise."""
    random = np.random.default_rng(seed)
    levels = np.append(0, levels * random.uniform(0.9, 1.1, len(PLACES)))
    return ndimage.gaussian_filter(levels[CELLS], 1) + random.normal(200, 10, SHAPE)


def marked(count, negative=150):
    """A DNA stain and a marker, as the last axis."""
    marker = np.where(positives(count), 1500, negative)
    return np.dstack([stained(1000, count), stained(marker, count + 50)]).astype(np.uint16)


def dabs(count, negative=2, positive=3):
    """A stroke of background, and a dab in up to four cells of each kind."""
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[36:39, 5:165] = 1
    for label, chosen in ((negative, ~positives(count)), (positive, positives(count))):
        for y, x in np.array(PLACES)[chosen][:4]:
            seeds[y - 3 : y + 4, x - 3 : x + 4] = label
    return seeds


def clouds(width, seed=0, shape=SHAPE):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return values / values.std()
