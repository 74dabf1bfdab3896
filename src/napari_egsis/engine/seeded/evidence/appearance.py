"""What each class looks like: a likelihood that is fitted to weighted vertices, then applied."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array

UNSEEN = 0.02
"""The share of each class's histogram that is reserved for colors that it has not shown."""
_RIDGE = 0.01
"""The share of the total variance that regularises the discriminant, as dabs are few.

That total includes a part of the whole image's variance. Otherwise any slight difference between
strokes on flat ground would be decisive.
"""
_CONTRAST_ODDS = 6.0
"""The discriminant's log-odds saturate at this value."""
_COLOR_WEIGHT_WITH_CONTRAST = 0.25


@dataclass(frozen=True)
class Histograms:
    """Each vertex's histogram over a palette, which suits mottled surfaces better than a mean."""

    shares: Array
    """The (vertex, entry) histograms. Each row sums to 1."""
    similarity: Array
    """The (entry, entry) similarity of the palette's entries."""


@dataclass(frozen=True)
class Features:
    """The features of each vertex that appearance is fitted to."""

    histograms: tuple[Histograms, ...]
    """The histograms of color, and then those of any texture or DINOv2 descriptor."""
    contrast: Array | None
    """The (vertex, column) color and local contrast, if look-alikes are sought everywhere."""


@dataclass(frozen=True)
class Appearance:
    """For each class: a histogram over each palette, and a linear discriminant on contrast."""

    odds: tuple[Array, ...]
    """For each palette, the (class, entry) log-probability of the class."""
    discriminant: Array | None
    """The discriminant's slopes and offset, as (class, column + 1)."""

    @classmethod
    def fit(cls, features: Features, examples: Array) -> Self:
        """Fit to (class, vertex) weights. All classes count alike, however much is painted."""
        weights = normalised(examples).astype(np.float32)
        odds = tuple(entry_odds(weights @ m.shares, m.similarity) for m in features.histograms)
        rows = features.contrast
        return cls(odds, None if rows is None else _discriminant(rows, weights))

    def predict(self, features: Features) -> Array:
        """The (class, vertex) log-likelihoods."""
        pairs = zip(self.odds, features.histograms, strict=True)
        colors, *others = (odds @ histograms.shares.T for odds, histograms in pairs)
        if self.discriminant is not None and features.contrast is not None:
            scores = self.discriminant[:, :-1] @ features.contrast.T + self.discriminant[:, -1:]
            others.append(_CONTRAST_ODDS * np.tanh(2 * (scores - scores.max(0)) / _CONTRAST_ODDS))
            colors *= _COLOR_WEIGHT_WITH_CONTRAST
        return sum(others, colors)


def normalised(weights: Array) -> Array:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)


def entry_odds(histograms: Array, similarity: Array, baseline: float = 0.1) -> Array:
    """The (class, entry) log-probabilities. An unseen entry leans to the most similar class."""
    near = histograms @ similarity + 1e-20
    density = histograms + UNSEEN / len(similarity) * (near / near.mean(axis=0) + baseline)
    return np.log(density / density.sum(axis=0)).astype(np.float32)


def _discriminant(rows: Array, weights: Array) -> Array:
    """Fisher's linear discriminant, with one covariance for all classes."""
    means = weights @ rows
    within = ((rows.T * weights.sum(axis=0)) @ rows - means.T @ means).astype(float) / len(means)
    within += _RIDGE * (np.trace(within) + 0.3) * np.eye(len(within))
    slopes = np.linalg.solve(within, means.T).T
    return np.hstack([slopes, -0.5 * (slopes * means).sum(axis=1, keepdims=True)])
