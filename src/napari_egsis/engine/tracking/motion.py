"""Predict where each object goes next, and assign the next frame's detections to them.

The assignment between frames is that of Jaqaman et al., "Robust single-particle tracking in live-
cell time-lapse sequences", 2008, with a constant velocity and a heavy-tailed error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft
from scipy.optimize import linear_sum_assignment
from skimage.measure import block_reduce

from napari_egsis.core.arrays import Array

PATIENCE = 2
"""A track continues if its object is missed for at most this many frames."""
REACH = 3.0
"""How far from its expected place an object is looked for, in radii."""
UNMATCHED = 6.0
"""The cost of having no successor, as a negative log-likelihood."""
_LEAST_RADIUS = 4.0
_FIRST_ERROR, _LEAST_ERROR = 0.6, 0.15
"""The first and the least error of an expected place along one axis, in radii."""
_TAIL = 4
"""The degrees of freedom of Student's distribution for the error in place."""
_TURN = 2.0
"""The extra cost of a step in an unexpected direction, as after a collision."""
_LOOK_ERROR, _UNLIKE = 0.15, 3.0
_COARSE = 256
"""Stage drift is measured on a copy with at most this many pixels along a side."""


@dataclass(frozen=True, eq=False)
class Motion:
    place: Array
    velocity: Array
    radius: float
    look: float
    """The logarithm of something that changes little, such as size or contrast."""
    error: float = _FIRST_ERROR
    age: int = 0
    """The number of frames in which the object was seen, after its first."""
    missed: int = 0
    """The number of frames since the object was last seen."""

    @classmethod
    def at(cls, place: Array, radius: float, look: float) -> Self:
        return cls(place, np.zeros_like(place), max(radius, _LEAST_RADIUS), look)

    def ahead(self, drift: Array) -> Self:
        """The motion as expected in the next frame, given the stage's drift."""
        return replace(self, place=self.place + self.velocity + drift)

    def seen(self, place: Array, radius: float, look: float) -> Self:
        """Update an expected motion with the object's detection."""
        surprise = (place - self.place) / (1 + self.missed)
        error = np.mean(surprise[-2:] ** 2) / self.radius**2
        error = np.sqrt(0.7 * self.error**2 + 0.3 * error) if self.age else self.error
        velocity = self.velocity + (0.6 if self.age else 1.0) * surprise
        radius, look = max(radius, _LEAST_RADIUS), (self.look + look) / 2
        return type(self)(place, velocity, radius, look, max(error, _LEAST_ERROR), self.age + 1)

    def is_within(self, extent: Array) -> bool:
        return bool(np.all((self.place > -1) & (self.place < extent)))

    def unseen(self) -> Self:
        """Update an expected motion for a frame in which the object was missed."""
        return replace(self, missed=self.missed + 1)


def assign(
    expected: Sequence[Motion], places: Array, looks: Array, costs: Array | float = 0.0
) -> dict[int, tuple[int, float]]:
    """Map the index of each matched motion to the index of its place and the match's cost.

    `costs` are added for taking each place. Missed objects get only the places that others leave.
    """
    found: dict[int, tuple[int, float]] = {}
    free, costs = np.ones(len(places), bool), np.broadcast_to(costs, len(places))
    for late in (False, True):
        rows = [n for n, one in enumerate(expected) if bool(one.missed) == late]
        if rows and len(columns := np.flatnonzero(free)):
            own = [expected[n] for n in rows]
            for row, column, cost in _cheapest(own, places[free], looks[free], costs[free]):
                found[rows[row]] = int(columns[column]), cost
                free[columns[column]] = False
    return found


def _cheapest(
    expected: Sequence[Motion], places: Array, looks: Array, costs: Array
) -> list[tuple[int, int, float]]:
    centres, velocities, radii, errors, former = (
        np.array([getattr(one, name) for one in expected])
        for name in ("place", "velocity", "radius", "error", "look")
    )
    misses = (places - centres[:, None]) / radii[:, None, None]
    moves = velocities / radii[:, None]
    steps = np.maximum(np.linalg.norm(moves, axis=1), errors)
    turning = _TURN + _surprise(misses + moves[:, None], steps[:, None])
    total = np.minimum(_surprise(misses, errors[:, None]), turning) + costs
    total += np.minimum(np.log1p(((former[:, None] - looks) / _LOOK_ERROR) ** 2), _UNLIKE)
    total[np.sum(misses**2, axis=2) > REACH**2] = UNMATCHED
    rows, columns = linear_sum_assignment(np.minimum(total, UNMATCHED))
    chosen = zip(rows.tolist(), columns.tolist(), total[rows, columns].tolist(), strict=True)
    return [one for one in chosen if one[2] < UNMATCHED]


def _surprise(misses: Array, errors: Array) -> Array:
    squares = np.sum(misses**2, axis=-1) / errors**2
    return np.asarray((_TAIL / 2 + 1) * np.log1p(squares / _TAIL) + 2 * np.log(errors))


def overview(pixels: Array) -> Array:
    """A small copy of a frame of one channel, for `stage_drifts`."""
    blocks = -(-np.array(pixels.shape) // _COARSE)
    whole = pixels[tuple(slice(n - n % b) for n, b in zip(pixels.shape, blocks, strict=True))]
    small = block_reduce(whole, tuple(blocks), np.mean, func_kwargs={"dtype": np.float32})
    return np.asarray(small - small.mean())


def stage_drifts(
    before: Array, after: Array, frame: tuple[int, ...], spacing: Array, motions: Sequence[Motion]
) -> list[tuple[Array, float]]:
    """The candidate shifts of the stage between two overviews, each with its cost.

    No shift is always a candidate. A jump is one only if it halves the difference between them.
    """
    none, steps = [(np.zeros(len(frame)), 0.0)], -(-np.array(frame) // _COARSE) * spacing
    energy = float(np.sqrt(np.sum(before**2) * np.sum(after**2)))
    if not (motions and energy):
        return none
    sizes = np.array(before.shape)
    padded = [fft.next_fast_len(n + n // 3, real=True) for n in before.shape]
    product = fft.rfftn(after, padded) * fft.rfftn(before, padded).conj()
    correlation = fft.irfftn(product, padded) / energy
    lags = [np.arange(-(n // 3), n // 3 + 1) for n in sizes]
    near = correlation[np.ix_(*lags)]
    best = np.array(np.unravel_index(near.argmax(), near.shape)) - sizes // 3
    usual = np.median([one.velocity for one in motions], axis=0)
    expected = correlation[tuple(np.rint(usual / steps).astype(int) % padded)]
    shift = best * steps - usual
    sudden = np.linalg.norm(shift) > np.median([one.radius for one in motions]) / 2
    return none + [(shift, UNMATCHED / 2)] * bool(sudden and 1 - near.max() < (1 - expected) / 2)
