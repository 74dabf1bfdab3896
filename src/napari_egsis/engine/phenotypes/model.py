"""From the features of a few examples to every object's probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError


@dataclass(frozen=True, eq=False)
class PhenotypeModel:
    classes: Array
    """The class ids, in ascending order."""
    knees: Array
    weights: Array
    offsets: Array

    @classmethod
    def fit(cls, features: Array, classes: Array) -> Self:
        ids, own = np.unique(classes, return_inverse=True)
        if len(ids) < 2:
            raise InputError("Give examples of at least two classes.")
        knees = np.abs(features).mean(axis=0, dtype=float) + 1e-30
        values = np.arcsinh(features / knees)
        means = np.array([values[own == n].mean(axis=0) for n in range(len(ids))])
        variances = (values - means[own]).var(axis=0) + 0.2 * values.var(axis=0) + 1e-6
        weights = means / variances / np.sqrt(values.shape[1])
        return cls(ids, knees, weights, (weights * means).sum(axis=1) / 2)

    def probabilities(self, features: Array, centroids: Array | None = None) -> Array:
        """The (object, class) probabilities."""
        scores = np.arcsinh(features / self.knees) @ self.weights.T - self.offsets
        return np.asarray(softmax(scores, axis=1))
