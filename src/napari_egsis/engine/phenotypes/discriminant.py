"""Fisher's discriminant with a kernel, and the weights of the features in that kernel."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import softmax

from napari_egsis.core.arrays import Array
from napari_egsis.engine.phenotypes.columns import Scaling, class_shares

POWERS = (1, 4, 16)
"""Each set of weights prefers the features that separate the classes with one of these powers."""
_RIDGE = 0.1
_ROUNDED = 0.01
"""This rounds the kernel's peak, whose slope would magnify rounding errors."""


@dataclass(frozen=True, eq=False)
class Discriminant:
    weights: Array
    examples: Array
    coefficients: Array
    offsets: Array

    @classmethod
    def fit(cls, values: Array, own: Array, weights: Array) -> Self:
        """Fit standardised (example, feature) values, whose classes `own` count from 0."""
        shares, count = class_shares(own)[:, None], own.max() + 1
        means = np.eye(count)[own] * shares * count
        balance = np.sqrt(shares * len(own))
        gram = _kernel(values, values, weights).astype(float)

        def centred(rows: Array) -> Array:
            return np.asarray((rows - (means.T @ rows)[own]) * balance)

        # Woodbury's identity inverts the scatter within classes in the space of the examples.
        within = centred(centred(gram).T) + _RIDGE * np.eye(len(own))
        solved = np.linalg.solve(within, centred(gram @ means)) * balance
        coefficients = means - solved + (means.T @ solved)[own]
        products = means.T @ gram @ coefficients
        apart = max((np.trace(products) - products.sum() / count) / (count - 1), 1e-6)
        return cls(weights, values, coefficients / apart, np.diag(products) / apart / 2)

    def scores(self, values: Array) -> Array:
        """The (object, class) scores. At a class's mean, its own leads by about 1."""
        similar = _kernel(values, self.examples, self.weights)
        return np.asarray(similar @ self.coefficients - self.offsets)


def feature_weights(values: Array, own: Array, scaling: Scaling) -> Array:
    """The (power, feature) weights. Each pair of classes adds to the features that separate it."""
    counts, measured = np.bincount(own), len(scaling.weights)
    groups = [values[own == n] for n in range(len(counts))]
    means, variances = [g.mean(axis=0) for g in groups], [g.var(axis=0) for g in groups]
    weights = np.zeros((len(POWERS), values.shape[1]), np.float32)
    for a, b in combinations(range(len(counts)), 2):
        assumed = scaling.variations**2 * (1 / counts[a] + 1 / counts[b]) / 2
        within = variances[a] + variances[b] + assumed
        logs = np.outer(POWERS, np.log1p((means[a] - means[b]) ** 2 / 2 / within))
        weights[:, :measured] += softmax(logs[:, :measured] + np.log(scaling.weights), axis=1)
        if values.shape[1] > measured:  # DINOv2 has half of the broadest set of weights.
            weights[0, measured:] += softmax(logs[0, measured:])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _kernel(values: Array, examples: Array, weights: Array) -> Array:
    """The (object, example) similarities, which fall exponentially with the weighted distance."""
    used = np.flatnonzero(weights > 1e-6)
    if len(used) < len(weights) / 2:
        values, examples, weights = values[:, used], examples[:, used], weights[used]
    halves = values @ (examples * -weights).T
    halves += (values * values @ weights / 2)[:, None]
    halves += examples * examples @ weights / 2 + _ROUNDED
    return np.asarray(np.exp(-np.sqrt(halves)))
