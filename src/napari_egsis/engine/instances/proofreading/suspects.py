"""Find likely errors: objects of which the network is uncertain, or with which it disagrees."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import expit
from skimage.measure import label as connected

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.instances.distance_map import DistanceMap
from napari_egsis.engine.instances.flooding import basins
from napari_egsis.engine.instances.morphology import SADDLE

_LEAST = 0.18
"""Lower weights are not reported. A weight is about the share of such errors on real nuclei."""
_Found = Iterator[tuple[int, float, str]]
"""The flat index of a suspected error, its likelihood, and the reason."""


@dataclass(frozen=True)
class SuspectedError:
    place: tuple[int, ...]
    label: int
    """The object's id, or 0 where one may be missing."""
    reason: str
    weight: float = 0.0


def in_tile(
    objects: Array, distances: DistanceMap, window: Window, tile: Window, least: float
) -> list[SuspectedError]:
    """The suspected errors in a tile. `objects` and `distances` cover a `window` around it."""
    found = []
    labels = connected(objects, connectivity=3)
    suspects = [
        *_faint(labels, distances),
        *_missed(labels, distances, least),
        *_undersegmented(labels, distances, least),
        *_oversegmented(labels, distances),
    ]
    for pixel, weight, reason in suspects:
        place = np.add(np.unravel_index(pixel, labels.shape), window.starts)
        if weight > _LEAST and tile.common(Window.of(place, place + 1)):
            found.append(
                SuspectedError(tuple(place.tolist()), int(objects.flat[pixel]), reason, weight)
            )
    return found


def ranked(errors: list[SuspectedError]) -> list[SuspectedError]:
    """Sort suspected errors by weight, keeping at most one for each object."""
    best: dict[object, SuspectedError] = {}
    for error in sorted(errors, key=lambda error: -error.weight):
        best.setdefault(error.label or error.place, error)
    return list(best.values())


def _summits(labels: Array, height: Array) -> Array:
    """The flat index of each label's highest pixel. Labels run from 1 without gaps."""
    pixels = np.flatnonzero(labels)
    summits, pixels = np.zeros(labels.max() + 1, np.intp), pixels[np.argsort(height.take(pixels))]
    summits[labels.take(pixels)] = pixels
    return summits


def _faint(labels: Array, distances: DistanceMap) -> _Found:
    summits = _summits(labels, distances.height)[1:]
    shares = ndimage.mean(expit(distances.foreground), labels, range(1, len(summits) + 1))
    weights = 0.8 * (1 - np.multiply(shares, distances.height.take(summits)))
    for pixel, weight in zip(summits.tolist(), weights.tolist(), strict=True):
        yield pixel, weight, "It is faint or has an odd shape, so it may be false."


def _missed(labels: Array, distances: DistanceMap, least: float) -> _Found:
    pieces, peaks = basins(distances.height, distances.foreground > -1.5, SADDLE)
    sizes = np.bincount(pieces.ravel())
    free = np.bincount(pieces.ravel(), labels.ravel() == 0) / sizes.clip(1)
    summits = _summits(pieces, distances.height)
    for piece in np.flatnonzero((sizes >= least) & (free > 0.7) & (labels.take(summits) == 0)):
        yield int(summits[piece]), 0.3 * peaks[piece], "An object may be missing here."


def _saddles(labels: Array, height: Array) -> tuple[Array, Array, Array]:
    """The (2, pair) labels that touch, with the height and flat index of each highest saddle."""
    parts = [np.zeros((2, 0), np.intp)]
    for axis in np.flatnonzero(np.array(labels.shape) > 1):
        before = np.nonzero((np.diff(labels, axis=axis) != 0) & (np.delete(labels, -1, axis) > 0))
        pixels = np.ravel_multi_index(before, labels.shape)
        parts.append(np.array([pixels, pixels + np.prod(labels.shape[axis + 1 :], dtype=int)]))
    pixels = np.hstack(parts)
    pixels = pixels[:, labels.take(pixels[1]) > 0]
    pixels = pixels[:, np.argsort(-height.take(pixels).min(axis=0))]
    pairs, firsts = np.unique(np.sort(labels.take(pixels), axis=0), axis=1, return_index=True)
    return pairs, height.take(pixels[:, firsts]).min(axis=0), pixels[0, firsts]


def _undersegmented(labels: Array, distances: DistanceMap, least: float) -> _Found:
    pieces, peaks = basins(distances.height, labels > 0, 0.99)
    owners, sizes = labels.take(_summits(pieces, distances.height)), np.bincount(pieces.ravel())
    pairs, passes, pixels = _saddles(pieces, distances.height)
    chosen = (owners[pairs[0]] == owners[pairs[1]]) & (sizes[pairs].min(axis=0) >= least)
    depths = 1 - passes / peaks[pairs].min(axis=0)
    for pixel, depth in zip(pixels[chosen].tolist(), depths[chosen].tolist(), strict=True):
        yield pixel, min(0.1 + 0.8 * depth, 0.5), "It has a neck, and may be two objects."


def _oversegmented(labels: Array, distances: DistanceMap) -> _Found:
    peaks = distances.height.take(_summits(labels, distances.height))
    pairs, passes, pixels = _saddles(labels, distances.height)
    weights = 0.9 * (passes / (peaks[pairs].min(axis=0) + 1e-6) - 0.15)
    for pixel, weight in zip(pixels.tolist(), weights.tolist(), strict=True):
        yield pixel, weight, "Its border with a neighbor is weak, so the two may be one object."
