"""For objects of very different sizes, choose the scales to run and which to trust where."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.morphology import SADDLE, ball_pixels
from napari_egsis.engine.instances.stitching import MIN_CONFIDENCE

_SMALLER, _LARGER = 2.2, 3
"""One scale finds objects from the first factor below its radius to the second factor above."""
_NARROWEST, _FINEST = 3, 4.5
"""Strokes cannot measure a radius below the first. The second's scale finds all smaller objects."""
_CONFIDENT = 0.8
"""Above this mean probability, a small object is trusted against a large one around it."""
_RIM = 0.25
"""A small object that lies below this height on a large one only touches it."""


def sizes_of(radii: Array) -> list[float]:
    """The radii that represent the painted objects, ascending. Usually the median is enough."""
    usual, radii = float(np.median(radii)), np.sort(radii).clip(_NARROWEST)
    if usual < _SMALLER * radii[0] and radii[-1] < _LARGER * max(usual, _FINEST):
        return [usual]
    sizes, radii = [], radii.clip(_FINEST)
    while len(radii):
        alike = radii <= (_SMALLER + _LARGER) / 2 * radii[0]
        sizes.append(float(np.median(radii[alike])))
        radii = radii[~alike]
    return sizes


def scale_steps(factors: Sequence[float]) -> Iterator[tuple[float, float]]:
    """Yield (the size below, a scale) for each scale above 1 that reaches or bridges `factors`."""
    for smaller, larger in pairwise((1.0, *factors)):
        steps = max(math.ceil(math.log(larger / smaller, _LARGER)), 1)
        yield from ((smaller, float(one)) for one in np.geomspace(smaller, larger, steps + 1)[1:])


def large_objects(
    fine: Sequence[Array], coarse: Sequence[Array], radii: Sequence[Array], odds: Array | None
) -> Array:
    """Where the coarse scale replaces the fine one. Each has the log-odds and the height.

    `radii` are those of the smaller painted objects and of the coarse scale, in pixels along z, y
    and x. From afar, a clump of small objects looks like a large one, so that keeps the fine scale.
    From near, the flat inside of a large object looks like a gap, unless the `odds` deny it.
    """
    (pieces, areas, confidences), (labels, sizes, confidence) = _objects(*fine), _objects(*coarse)
    small = (confidences > _CONFIDENT) & (areas < ball_pixels(2 * radii[0]))
    gaps = (fine[0] < -2) & (True if odds is None else odds < 0)
    clumped = _means(labels, small[pieces] | gaps) > 0.5
    large = ((sizes > ball_pixels(radii[1] / 2)) & (confidence > MIN_CONFIDENCE) & ~clumped)[labels]
    spared = small & (_means(pieces, coarse[1] * large) < _RIM)
    # What the fine scale adds around a large object would otherwise stay as a sliver.
    replaced = (_means(pieces, large) > 0.5) & (confidences > 0)
    return (large | replaced[pieces]) & ~spared[pieces]


def _objects(foreground: Array, height: Array) -> tuple[Array, Array, Array]:
    """The labels, and each one's size and mean probability, which is 0 for the background."""
    labels, _ = basins(height, foreground > 0, SADDLE)
    return labels, np.bincount(labels.ravel()), _means(labels, expit(foreground) * (labels > 0))


def _means(labels: Array, values: Array) -> Array:
    return np.bincount(labels.ravel(), values.ravel()) / np.bincount(labels.ravel()).clip(1)
