"""Generated cells that show only as a relief, as in DIC, which a few dabs do not teach well."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tests.engine.instances.clumps import balls


class Relief(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    examples: np.ndarray
    """Every other cell."""
    seeds: np.ndarray
    """Two strokes of background."""


def relief(seed=0, shape=(150, 170), count=30, radius=8):
    """Cells of which many touch. With a count of 0, it is an empty well."""
    random, centres = np.random.default_rng(seed), []
    while len(centres) < count:
        centre = random.uniform(radius, np.subtract(shape, radius))
        if all(np.linalg.norm(centre - other) > 1.8 * radius for other in centres):
            centres.append(centre)
    truth, height = np.zeros(shape, int), np.zeros(shape)
    if count:
        truth = balls(shape, centres, radius)
        far = np.min([np.hypot(*(np.indices(shape).T - centre).T) for centre in centres], axis=0)
        height = np.sqrt((radius**2 - far**2).clip(0))
    slope = sum(np.gradient(ndimage.gaussian_filter(height, 1)))
    image = 1000 + 60 * slope + random.normal(0, 6, shape)
    seeds = np.zeros(shape, np.uint8)
    seeds[40:43] = seeds[:, 100:103] = 1
    seeds[ndimage.binary_dilation(truth, iterations=2)] = 0
    return Relief(image.astype(np.uint16), truth, truth * (truth % 2), seeds)
