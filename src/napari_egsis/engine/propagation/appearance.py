"""Tell an object from its surroundings by logistic regression on random nonlinear features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.regression import reweighted

_UNITS = 32
_RIDGE = 0.02
_EXAMPLES = 300
_BACKGROUND_WEIGHT = 0.4
"""The weight of each of the three zones of background, relative to the object's."""
_RIM_WIDTH = 3
"""The rim is this many pixels wide, but at most half a radius, or thin objects would swell."""
_MAX_ODDS = 3.0


@dataclass(frozen=True)
class Examples:
    rows: Array
    inside: Array

    @classmethod
    def of(cls, rows: Array, depth: Array, radius: float) -> Self:
        """Sample (y, x, feature) rows on the object, its rim, its surroundings and all else."""
        outside, rim = depth < 0, min(_RIM_WIDTH, radius / 2)
        zones = (~outside, outside & (depth > -rim), outside & (depth > -1.5 * radius), outside)
        picks = [
            pixels[np.arange(count) * len(pixels) // count]
            for zone, count in zip(
                zones, (_EXAMPLES, *[int(_BACKGROUND_WEIGHT * _EXAMPLES)] * 3), strict=True
            )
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


def regress(samples: Sequence[Examples]) -> Array:
    """Fit the weights of expanded rows to the examples of one or more slices."""
    rows = np.vstack([examples.rows for examples in samples])
    inside = np.concatenate([examples.inside for examples in samples])
    weights = np.full(len(rows), 1 / len(rows), np.float32)
    penalty = np.diag(np.append(np.full(rows.shape[1] - 1, _RIDGE), 1e-4))
    return np.asarray(reweighted(rows, inside, weights, penalty)[1], np.float32)


def log_odds(rows: Array, weights: Array) -> Array:
    return np.asarray(_MAX_ODDS * np.tanh(rows @ weights / _MAX_ODDS))
