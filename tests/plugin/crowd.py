"""A clear scene of bright disks, of which two touch, and ways to work on it."""

import numpy as np
from scipy import ndimage

from tests.support import disc

SHAPE = (64, 128)
CENTRES = [(16, 16), (16, 48), (16, 80), (46, 24), (46, 41), (46, 100)]
"""The fourth and the fifth touch."""
DISKS = [disc(SHAPE, centre, 9) for centre in CENTRES]
EMPTY = (16, 112)


def crowd(seed=0, disks=DISKS):
    """Each disk is brightest in its middle."""
    domes = np.max([np.sqrt(ndimage.distance_transform_edt(one)) for one in disks], axis=0)
    return 100 + 40 * domes + np.random.default_rng(seed).normal(0, 2, SHAPE)


def dabs():
    seeds = 2 * sum(disc(SHAPE, centre, 3) for centre in CENTRES[:2]).astype(np.uint8)
    seeds[30:33, 8:120] = 1
    return seeds


def ids_at(objects):
    return [int(objects[centre]) for centre in CENTRES]


def correct(bench, tool, *gestures):
    """Each is a place to click on, or a list of a stroke's pixels."""
    proofreading = bench.controller.proofreading
    bench.do(proofreading.use, tool)
    for pixels in gestures:
        bench.do(proofreading.draw, np.atleast_2d(pixels).T)


def line(start, stop):
    return np.linspace(start, stop, np.abs(np.subtract(start, stop)).max() + 1).round().astype(int)
