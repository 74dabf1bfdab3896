"""Tell an object from what is around it: a logistic regression on random nonlinear features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.regression import reweighted

_UNITS = 96
_RIDGE = 0.02
_EXAMPLES = 300
_AROUND = 0.4
"""The weight of each of the three zones of background, beside the object's."""
_RIM = 3
"""In pixels, and at most half a radius, or a thin object would swell from slice to slice."""
SUREST = 3.0
"""The most log-odds that appearance gives either way."""


@dataclass(frozen=True)
class Examples:
    rows: Array
    inside: Array

    @classmethod
    def of(cls, rows: Array, depth: Array, radius: float) -> Self:
        """Of the object, and of its rim, its surroundings and all else, from (y, x, feature)."""
        outside, rim = depth < 0, min(_RIM, radius / 2)
        zones = (~outside, outside & (depth > -rim), outside & (depth > -1.5 * radius), outside)
        picks = [
            pixels[np.arange(count) * len(pixels) // count]
            for zone, count in zip(zones, (_EXAMPLES, *[int(_AROUND * _EXAMPLES)] * 3), strict=True)
            if len(pixels := np.flatnonzero(zone))
        ]
        chosen = np.concatenate(picks)
        return cls(rows.reshape(depth.size, -1)[chosen], ~outside.take(chosen))


@dataclass(frozen=True)
class Basis:
    """Standardises features, and adds rectified random projections (Rahimi and Recht, 2008)."""

    means: Array
    scales: Array
    slopes: Array
    offsets: Array

    @classmethod
    def fit(cls, rows: Array) -> Self:
        count = rows.shape[1]
        normal = np.random.default_rng(0).standard_normal((count + 1, _UNITS), np.float32)
        slopes = normal[1:] * np.float32(1.5 / np.sqrt(count))
        return cls(rows.mean(axis=0), rows.std(axis=0) + 1e-2, slopes, 0.7 * normal[0])

    def expand(self, rows: Array) -> Array:
        rows = (rows - self.means) / self.scales
        units = np.maximum(rows @ self.slopes + self.offsets, 0)
        return np.concatenate([rows, units, np.ones_like(rows[..., :1])], axis=-1)


def regress(lessons: Sequence[tuple[Examples, float]]) -> Array:
    """The weights for expanded rows, from sets of examples and how much each set counts."""
    rows = np.vstack([examples.rows for examples, _ in lessons])
    inside = np.concatenate([examples.inside for examples, _ in lessons])
    weights = np.concatenate([np.full(len(e.rows), share, np.float32) for e, share in lessons])
    penalty = np.diag(np.append(np.full(rows.shape[1] - 1, _RIDGE), 1e-4))
    return np.asarray(reweighted(rows, inside, weights / weights.sum(), penalty)[1], np.float32)


def log_odds(rows: Array, weights: Array) -> Array:
    return np.asarray(SUREST * np.tanh(rows @ weights / SUREST))
