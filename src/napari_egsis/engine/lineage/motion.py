"""What a link costs, by how the objects of this time-lapse move and change.

A cost is a negative log-likelihood, against an unrelated object in the same place. A step is either
calm, within spreads that are measured on the time-lapse itself, or wild, as in mitosis or after a
faulty outline. Distances are relative to the objects' own shapes, so none has to be given.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.drift import are_unrelated, stage_places
from napari_egsis.engine.lineage.series import Series

REACH = 32.0
"""The largest squared distance of a link, in the objects' spreads. It is four radii of a disc."""
_WILD = 0.1
"""The share of wild steps."""
_LEAST_CHANGE, _USUAL_DIFFERENCE = 0.04, 0.5
"""The least spread of a calm change in looks, and the spread between two unrelated objects."""
_REDRAWN, _CONDENSED = np.array([0.35, 0.25]), np.array([0.8, 0.2])
"""The spreads of a wild change: in size and brightness, or in size and total light."""
_MISFIT = 12.0
"""The weight of a difference in shape between an object and the two parts that it should be."""
_OTHER_CLASS, _NEVER = 2.5, 25.0
"""The cost of a change of class, and of a mask that would hold two classes."""
_NEAREST = 5
_LEAST_SPREAD = 2.0
"""In pixels, so that the smallest objects may move by more than their size."""


class Objects(NamedTuple):
    """Detections, or pairs of them that are taken as one."""

    place: Array
    moments: Array
    looks: Array
    """The logarithms of size and brightness."""


@dataclass(frozen=True, eq=False)
class Motion:
    series: Series
    objects: Objects
    """All detections, with their places on the stage."""
    stage: Array
    step: float
    """The usual step along one axis."""
    calm_step: float
    """The error of a calm step's expected place, in the objects' spreads."""
    calm_change: Array
    arriving: Array
    leaving: Array
    """The parts of the steps to and from each detection that a step beside them repeats."""
    is_random: bool = False
    """Whether successive frames are as unlike as unrelated ones, so that nothing is linked."""

    @classmethod
    def first_guess(cls, series: Series) -> Self:
        """The motion if each object's nearest one in the next frame were itself."""
        stage = stage_places(series)
        floor = max(series.light.max(initial=0) / 1e3, np.finfo(float).tiny)
        looks = np.log(np.column_stack([series.size, series.light + floor]))
        objects = Objects(series.centre - stage[series.frame], series.moments, looks)
        still = np.zeros_like(objects.place)
        blank = cls(series, objects, stage, 0.0, 1.0, _REDRAWN, still, still)
        if are_unrelated(series, stage):
            return replace(blank, is_random=True)
        everything = np.ones(len(series), bool)
        sources, targets = blank.neighbors(everything, everything, 1, count=1, mutual=True)
        return blank.fitted(sources, targets, velocities=False)

    def fitted(self, sources: Array, targets: Array, *, velocities: bool = True) -> Self:
        """The motion that these links between successive frames show."""
        if len(sources) < 2:
            return self
        place, looks = self.objects.place, self.objects.looks
        steps, (arriving, leaving) = place[targets] - place[sources], np.zeros((2, *place.shape))
        step = float(np.median(np.linalg.norm(steps, axis=1))) / 1.2
        if velocities:
            arriving[targets], leaving[sources] = steps, steps
            beside = _mean_of_known(arriving[sources], leaving[targets])
            shares = np.linspace(0, 1, 11)
            errors = [
                np.median(np.sum((steps - x * beside)[:: _few(steps)] ** 2, 1)) for x in shares
            ]
            arriving, leaving = (shares[np.argmin(errors)] * one for one in (arriving, leaving))
        own = replace(self, step=step, arriving=arriving, leaving=leaving)
        sources, targets = sources[:: _few(sources)], targets[:: _few(targets)]
        expected = _mean_of_known(arriving[sources], leaving[targets])
        misses = place[targets] - place[sources] - expected
        squares = own.squares(own.of(sources), own.of(targets), misses)
        changes = 1.3 * np.median(np.abs(looks[targets] - looks[sources]), axis=0)
        return replace(
            own,
            calm_step=float(np.clip(np.sqrt(np.median(squares) / place.shape[1]), 0.12, 1)),
            calm_change=np.maximum(changes, _LEAST_CHANGE),
        )

    def of(self, detections: Array) -> Objects:
        return Objects(*(one[detections] for one in self.objects))

    def united(self, first: Array, second: Array) -> Objects:
        """Each pair of detections as one object."""
        a, b, size = self.of(first), self.of(second), self.series.size
        total = size[first] + size[second]
        share, apart = (size[second] / total)[:, None], b.place - a.place
        between = (share * (1 - share) * apart)[:, :, None] * apart[:, None]
        moments = a.moments + share[:, None] * (b.moments - a.moments) + between
        looks = a.looks + share * (b.looks - a.looks)
        looks[:, 0] = np.log(total)
        return Objects(a.place + share * apart, moments, looks)

    def overlay_costs(self, a: Objects, b: Objects) -> Array:
        """The cost of each link between two sets of objects that must also have the same shapes."""
        sizes = [np.linalg.slogdet(one.moments)[1] for one in (a, b)]
        misfit = np.linalg.slogdet((a.moments + b.moments) / 2)[1] - sum(sizes) / 2
        return self.costs(a, b)[0] + _MISFIT * misfit

    def union_costs(self, wholes: Array, first: Array, second: Array) -> Array:
        """The cost of a link between each detection and a pair of its class with its shape."""
        mixed = self.series.differ(wholes, first) | self.series.differ(wholes, second)
        return self.overlay_costs(self.of(wholes), self.united(first, second)) + _NEVER * mixed

    def squares(self, a: Objects, b: Objects, *offsets: Array, frames: Array | int = 1) -> Array:
        """The squared lengths of offsets, in the spread of two objects that lie `frames` apart."""
        floor = np.multiply(frames, 2 * self.step**2) + _LEAST_SPREAD**2
        spread = a.moments + b.moments + np.multiply.outer(floor, np.eye(a.place.shape[1]))
        stacked = np.stack(offsets, axis=-1)
        squares = np.sum(stacked * np.linalg.solve(spread, stacked), axis=1).T
        return squares[0] if len(offsets) == 1 else squares

    def costs(
        self, a: Objects, b: Objects, expected: Array | float = 0.0, frames: Array | int = 1
    ) -> tuple[Array, Array]:
        """The cost of each link between two sets of objects, and its squared length."""
        ndim, steps, changes = a.place.shape[1], b.place - a.place, b.looks - a.looks
        plain, misses = self.squares(a, b, steps, steps - expected, frames=frames)
        wider = np.sqrt(frames)
        scale = np.minimum(self.calm_step * wider, 1)
        calm = surprise(misses / scale**2, ndim) + ndim * np.log(scale)
        calm += self.unlike(changes, np.multiply.outer(wider, self.calm_change))
        wild = surprise(np.minimum(plain, misses), ndim, tail=6)
        wild += self.wildly_unlike(changes)
        return either(calm, wild, _WILD), np.minimum(plain, misses)

    def link_costs(self, sources: Array, targets: Array) -> Array:
        """The same two rows for links between detections, which may skip frames."""
        frames = self.series.frame[targets] - self.series.frame[sources]
        expected = _mean_of_known(self.arriving[sources], self.leaving[targets]) * frames[:, None]
        costs, squares = self.costs(self.of(sources), self.of(targets), expected, frames)
        return np.array(
            [costs + _OTHER_CLASS * self.series.differ(sources, targets), squares], "f4"
        )

    def unlike(self, changes: Array, spreads: Array) -> Array:
        """The cost of changes in looks, if they usually have these spreads."""
        costs = surprise((changes / spreads) ** 2, 1) + np.log(spreads / _USUAL_DIFFERENCE)
        return costs[:, 0] + costs[:, 1] * bool(self.series.image)

    def wildly_unlike(self, changes: Array) -> Array:
        """A faulty outline keeps its brightness, and a condensing nucleus its total light."""
        redrawn = self.unlike(changes, _REDRAWN)
        return either(redrawn, self.unlike(changes.cumsum(axis=1), _CONDENSED), 0.5)

    def neighbors(
        self,
        ends: Array,
        starts: Array,
        frames: int,
        *,
        count: int = _NEAREST,
        mutual: bool = False,
    ) -> tuple[Array, Array]:
        """Pairs from the mask `ends` to the mask `starts`, so many frames later.

        Each is among the other's `count` nearest, or at least one of them is.
        """
        series, place, keys = self.series, self.objects.place, [np.zeros(0, int)]
        for time in range(0 if self.is_random else series.length - frames):
            a, b = (series.of_frame(t) for t in (time, time + frames))
            a, b = a[ends[a]], b[starts[b]]
            if len(a) and len(b):
                forth, back = (
                    y[KDTree(place[y]).query(place[x], min(count, len(y)))[1]].reshape(len(x), -1)
                    for x, y in ((a, b), (b, a))
                )
                both = a[:, None] << 32 | forth, back << 32 | b[:, None]
                keys.append(np.intersect1d(*both) if mutual else np.union1d(*both))
        pairs = np.concatenate(keys)
        return pairs >> 32, pairs & 2**32 - 1


def surprise(squares: Array, ndim: int, tail: int = 4) -> Array:
    """The cost of an error under Student's distribution, whose tails are heavy."""
    return (tail + ndim) / 2 * np.log1p(squares / tail)


def either(first: Array, second: Array, share: float) -> Array:
    """The cost of a mixture of two explanations, in which the second has a share."""
    return -np.logaddexp(np.log(1 - share) - first, np.log(share) - second)


def batched(costs_of: Callable[..., Array], *detections: Array) -> Array:
    """Call a function on a few of the events at a time, which bounds its memory."""
    parts = [np.array_split(one, 1 + len(one) // 2**15) for one in detections]
    return np.concatenate(list(map(costs_of, *parts)), axis=-1)


def _mean_of_known(first: Array, second: Array) -> Array:
    return (first + second) / np.where(first.any(axis=1) & second.any(axis=1), 2, 1)[:, None]


def _few(links: Array) -> int:
    """A stride that leaves enough links to measure their spreads on."""
    return len(links) // 20_000 + 1
