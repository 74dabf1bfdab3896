"""Decide whether two frames show an object's division, from all the blobs around it.

Daughters are alike, lie on either side of their mother, and share her light. A division must
explain the two frames better than any way in which the blobs could have moved, come and gone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.motion import REACH
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.blobs import HALF, SPECK, Look, blobs_in, lobes
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack

_DIVISION, _BIRTH, _ENTRY = 4.5, 5.0, 1.0
"""The costs of a division, and of a blob that comes or goes in mid-field or at the edge."""
_STEP, _LEAP = 0.4, 0.6
"""How far a blob, and the middle between two daughters, usually miss their place, in radii."""
_CHANGE, _SHARING = 0.15, 0.25
"""The usual change of a blob's log light, and the usual error when daughters share it."""
_UNSHARED = np.log(3)
"""The greatest difference in log light between sisters, or between both and their mother."""
_UNEQUAL = 0.4
"""The usual difference between two sisters' log light."""
_STEADY = 0.75
"""An object that keeps this share of its size and its light has not divided."""


class Split(NamedTuple):
    mother: ObjectMask
    daughters: tuple[ObjectMask, ObjectMask]
    """If the object is a daughter, she comes first."""
    gain: float = 0.0
    """By how much the division lowers the negative log-likelihood of the two frames."""


@dataclass(frozen=True, eq=False)
class _Blobs:
    shapes: list[ObjectMask]
    places: Array
    light: Array
    """The logarithm of each blob's summed contrast."""
    brightness: Array
    """The logarithm of each blob's mean contrast."""
    absence: Array
    """The cost of each blob's absence from the other frame."""

    @classmethod
    def of(
        cls,
        frame: FrameImage,
        window: Window,
        look: Look,
        level: float,
        least: float,
        own: ObjectMask | None,
    ) -> Self:
        """Find the blobs with an object's look. Its `own` shape comes first."""
        height = look.height(frame, window)
        mask = height > level
        if own:
            mask &= ~ndimage.binary_dilation(own.within(window), iterations=2)
        shapes = [own] if own else []
        shapes += blobs_in(mask, window, frame.spacing, least)
        inside = [one.moved(-frame.spacing * window.starts) for one in shapes]
        light = np.log([max(one.under(height).sum(), 1e-6) for one in inside])
        return cls(
            shapes,
            np.reshape([one.centre for one in shapes], (-1, mask.ndim)),
            light,
            light - np.log([one.size for one in shapes]),
            np.array([_ENTRY if one.is_cut(window.shape) else _BIRTH for one in inside]),
        )


def has_changed(old: OutlineTrack, new: OutlineTrack | None) -> bool:
    """Whether a step was odd enough for the search for a division to be worth its time."""
    if not (new and new.seen and new.outline and old.seen and old.outline):
        return True
    pairs = (new.shape.size, old.shape.size), (new.outline.light, old.outline.light)
    if any(min(pair) < _STEADY * max(pair) for pair in pairs) or new.uncertainty > 1 - _STEADY**2:
        return True
    before, after = (
        one.neighbors.size if one.neighbors else 0 for one in (old.outline, new.outline)
    )
    return after - before > (1 - _STEADY) / 2 * new.shape.size or len(lobes(new.shape)) > 1


def split_of(
    track: OutlineTrack,
    moved: OutlineTrack | None,
    known: FrameImage,
    new: FrameImage,
    drift: Array,
    *,
    forward: bool,
) -> Split | None:
    """The likeliest division of an object of the `known` frame, or going back, of her mother.

    `moved` is what became of the track in the `new` frame.
    """
    shape, radius, size = track.shape, track.largest, new.pixels.shape[1:]
    near, far = (one.around((REACH + 1.5) * radius, size) for one in (shape, shape.moved(drift)))
    both = Window.of(np.minimum(near.starts, far.starts), np.maximum(near.stops, far.stops))
    drifts = [drift, 0 * drift] if drift.any() else [drift]
    look, least = Look.of(known, shape), SPECK * shape.size
    before, after = (
        np.linalg.norm(one.outline.contrast) if one and one.seen and one.outline else 0.0
        for one in (track, moved)
    )
    dimmed = not after > _STEADY * before > 0  # Chromosomes may be far brighter than a nucleus.
    for level in (HALF, HALF / 2) if dimmed else (HALF,):
        here = _Blobs.of(known, both, look, level, least, shape)
        found = _Blobs.of(new, both, look, level, least, None)
        # Where there are few cells, a daughter's leap may have been taken for the stage's drift.
        options = [_explained(track, here, found, one, forward=forward) for one in drifts]
        without = min(cost for cost, _, _ in options)
        _, cost, split = min(options, key=lambda option: option[1])
        if split and cost < without:
            return split._replace(gain=without - cost)
    return None


def _explained(
    track: OutlineTrack, here: _Blobs, found: _Blobs, drift: Array, *, forward: bool
) -> tuple[float, float, Split | None]:
    """The least cost of the two frames without a division, that with one, and the division."""
    radius = track.largest
    places = here.places + drift
    moves = np.linalg.norm(found.places - places[:, None], axis=2)
    onward = np.linalg.norm(found.places - places[0] - track.motion.velocity, axis=1)
    moves[0] = np.minimum(moves[0], onward)
    links = _cost(moves / radius, _STEP) + _cost(here.light[:, None] - found.light, _CHANGE)
    links = np.minimum(links - here.absence[:, None] - found.absence, 0)
    first, second = (here, found) if forward else (found, here)
    links, drift = (links, drift) if forward else (links.T, -drift)
    best, least = None, np.inf
    for mother, pair in _triples(len(first.shapes), len(second.shapes), forward=forward):
        offsets = (second.places[pair] - first.places[mother] - drift) / radius
        share = np.logaddexp(*second.light[pair]) - first.light[mother]
        unlike = max(abs(share), np.ptp(second.light[pair]))
        if np.linalg.norm(offsets, axis=1).max() > REACH or unlike > _UNSHARED:
            continue
        cost = _DIVISION - first.absence[mother] - second.absence[pair].sum()
        cost += _cost(np.linalg.norm(offsets.mean(axis=0)), _LEAP)
        cost += _cost(share, _SHARING)
        cost += _cost(np.ptp(second.light[pair]), _UNEQUAL)
        cost += _cost(np.ptp(second.brightness[pair]), _CHANGE)
        if cost >= 0:
            continue
        if (total := cost + _least(np.delete(np.delete(links, mother, 0), pair, 1))) < least:
            daughters = second.shapes[pair[0]], second.shapes[pair[1]]
            best, least = Split(first.shapes[mother], daughters), float(total)
    return _least(links), least, best


def _triples(mothers: int, daughters: int, *, forward: bool) -> Iterator[tuple[int, list[int]]]:
    """The divisions in which the first blob is the mother or, going back, a daughter."""
    if forward:
        return ((0, list(pair)) for pair in combinations(range(daughters), 2))
    return ((mother, [0, n]) for mother, n in product(range(mothers), range(1, daughters)))


def _cost(error: Array | np.floating, usual: float) -> Array:
    """The negative log-likelihood of an error under Student's distribution."""
    return np.asarray(3 * np.log1p((error / usual) ** 2 / 4))


def _least(links: Array) -> float:
    return float(links[linear_sum_assignment(links)].sum())
