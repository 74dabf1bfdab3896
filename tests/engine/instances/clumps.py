"""Generated objects that touch, with their truth and a user's dabs."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Clump(NamedTuple):
    image: np.ndarray
    seeds: np.ndarray
    truth: np.ndarray


def balls(shape, centres, radius, spacing=None):
    """An id for each, in the order of the `centres`, which are in pixels."""
    pixels, steps = np.moveaxis(np.indices(shape), 0, -1), np.array(spacing or 1)
    far = np.array([np.linalg.norm((pixels - centre) * steps, axis=-1) for centre in centres])
    return (far.argmin(axis=0) + 1) * (far.min(axis=0) < radius)


def painted(truth, dabbed=(1,), spacing=None):
    """A noisy picture, with a dab in the middle of some objects and a stroke along the top."""
    image = ndimage.gaussian_filter(100.0 * (truth > 0), 0.8 / np.array(spacing or 1))
    image += np.random.default_rng(0).normal(200, 4, truth.shape)
    seeds = np.zeros(truth.shape, np.uint8)
    for number in dabbed:
        depth = ndimage.distance_transform_edt(truth == number, spacing)
        *z, y, x = np.unravel_index(depth.argmax(), depth.shape)
        seeds[(*z, slice(y - 1, y + 2), slice(x - 1, x + 2))] = 2
        seeds[(*z, slice(1, 3))] = 1
    return Clump(image, seeds, truth)


def chains(radius=10):
    """One disc alone, a pair, and a chain of four, which overlap by a tenth."""
    centres = [(2, 2), (2, 6), (2, 7.8), (5.5, 2), (5.5, 3.8), (6.8, 5.1), (6.8, 6.9)]
    shape = int(9 * radius), int(10 * radius)
    return painted(balls(shape, np.multiply(centres, radius), radius), (1, 2))
