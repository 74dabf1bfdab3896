"""What each class looks like: a likelihood that is fitted to weighted vertices, then applied."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array

UNSEEN = 0.02
"""The share of each class's histogram that is kept for what it has not shown."""
_RIDGE = 0.01
"""The share of the total variance that is added to each column's, since a few dabs give a poor
covariance. That total includes a part of the whole image's, or strokes on flat ground would make
any slight difference between them decisive."""
_CONTRAST_ODDS = 6.0
"""The most that the discriminant can say."""
_HISTOGRAM_BESIDE_CONTRAST = 0.25


@dataclass(frozen=True)
class Mixtures:
    """Vertices as mixtures of a palette's entries. A mottled surface keeps its mix that way."""

    shares: Array
    """(vertex, entry); each row sums to 1."""
    likeness: Array
    """(entry, entry)."""


@dataclass(frozen=True)
class Features:
    """What appearance is judged by."""

    mixtures: tuple[Mixtures, ...]
    """Of colors, and then of any descriptor."""
    contrast: Array | None
    """(vertex, column): color, and contrast with the surroundings."""


@dataclass(frozen=True)
class Appearance:
    """For each class: a histogram over each palette, and a linear discriminant on contrast."""

    odds: tuple[Array, ...]
    """(class, entry) log-probabilities of the class, for each palette."""
    discriminant: Array | None
    """(class, column + 1): the slopes and the offset."""

    @classmethod
    def fit(cls, features: Features, examples: Array) -> Self:
        """`examples` is (class, vertex) weights. Classes count alike, however much is painted."""
        weights = normalised(examples).astype(np.float32)
        odds = tuple(entry_odds(weights @ m.shares, m.likeness) for m in features.mixtures)
        rows = features.contrast
        return cls(odds, None if rows is None else _discriminant(rows, weights))

    def predict(self, features: Features) -> Array:
        """(class, vertex) log-likelihoods."""
        pairs = zip(self.odds, features.mixtures, strict=True)
        colors, *others = (odds @ mixtures.shares.T for odds, mixtures in pairs)
        if self.discriminant is not None and features.contrast is not None:
            scores = self.discriminant[:, :-1] @ features.contrast.T + self.discriminant[:, -1:]
            others.append(_CONTRAST_ODDS * np.tanh(2 * (scores - scores.max(0)) / _CONTRAST_ODDS))
            colors *= _HISTOGRAM_BESIDE_CONTRAST
        return sum(others, colors)


def normalised(weights: Array) -> Array:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)


def entry_odds(histograms: Array, likeness: Array, doubt: float = 0.1) -> Array:
    """An entry that no class has shown leans, up to some `doubt`, to the one with most like it."""
    near = histograms @ likeness + 1e-20
    density = histograms + UNSEEN / len(likeness) * (near / near.mean(axis=0) + doubt)
    return np.log(density / density.sum(axis=0)).astype(np.float32)


def _discriminant(rows: Array, weights: Array) -> Array:
    """Fisher's, with one covariance for all classes."""
    means = weights @ rows
    within = ((rows.T * weights.sum(axis=0)) @ rows - means.T @ means).astype(float) / len(means)
    within += _RIDGE * (np.trace(within) + 0.3) * np.eye(len(within))
    slopes = np.linalg.solve(within, means.T).T
    return np.hstack([slopes, -0.5 * (slopes * means).sum(axis=1, keepdims=True)])
