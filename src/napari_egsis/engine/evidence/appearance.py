"""What each class looks like: a likelihood that is fitted to weighted vertices, then applied."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants


@dataclass(frozen=True)
class Features:
    """What appearance is judged by, with a row per vertex."""

    mixtures: Array
    """The share of each palette entry. A mottled surface keeps its mix, as a mean would not."""
    descriptor: Array | None
    """Any further features."""


@dataclass(frozen=True)
class Appearance:
    """A histogram over the palette and a linear discriminant on the descriptor, for each class."""

    palette_odds: Array
    """(class, entry)."""
    slopes: Array | None
    """(class, column)."""
    offsets: Array | None

    @classmethod
    def fit(cls, features: Features, examples: Array, k: Constants) -> Self:
        """`examples` is (class, vertex) weights. Classes count alike, however much is painted."""
        examples = (examples / np.maximum(examples.sum(axis=1, keepdims=True), 1e-12)).astype(np.float32)
        odds = palette_odds(examples @ features.mixtures, k.floor)
        if features.descriptor is None:
            return cls(odds, None, None)
        rows = features.descriptor
        means = examples @ rows
        within = ((rows.T * examples.sum(axis=0)) @ rows - means.T @ means).astype(float) / len(means)
        within += (k.lda_ridge * np.trace(within) / len(within) + 1e-4) * np.eye(len(within))
        slopes = np.linalg.solve(within, means.T).T
        return cls(odds, slopes, -0.5 * (slopes * means).sum(axis=1, keepdims=True))

    def predict(self, features: Features, k: Constants) -> Array:
        """(class, vertex) log-likelihoods."""
        likelihood = self.palette_odds @ features.mixtures.T
        if self.slopes is None or features.descriptor is None:
            return likelihood
        scores = self.slopes @ features.descriptor.T + self.offsets
        return k.hist * likelihood + k.lda * k.lda_cap * np.tanh((scores - scores.max(axis=0)) / k.lda_cap)


def palette_odds(histograms: Array, floor: float) -> Array:
    """The log-probability of each class given each entry, from rows that sum to 1."""
    density = histograms + floor / histograms.shape[1]
    return np.log(density / density.sum(axis=0)).astype(np.float32)
