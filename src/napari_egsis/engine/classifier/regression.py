"""Multinomial logistic regression. A class with two looks can have two units (linear functions)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.seeded.solver import softmax

_UNEXPLAINED = 0.03
"""If one unit per class gets more than this share of the samples wrong, two are tried."""
_GAIN = 3
"""Two units per class are kept if they divide the errors by this. Less would be overfitting."""
_NEWTON = 140
"""Up to this many features, Newton's method is quicker than L-BFGS."""


@dataclass(frozen=True, eq=False)
class LinearWeights:
    """The weights of a regression. Each row is a unit, and a class scores as its best unit."""

    classes: Array
    """The class of each unit, ascending from 0 without gaps."""
    weights: Array
    """The (unit, feature + 1) slopes and offsets, relative to the first unit's."""

    def of_classes(self, scores: Array) -> Array:
        """Reduce (unit, ...) scores to (class, ...) scores."""
        if len(self.classes) == self.classes[-1] + 1:
            return scores
        return np.stack([scores[self.classes == c].max(axis=0) for c in np.unique(self.classes)])

    def among(self, columns: Array, count: int) -> "LinearWeights":
        """Widen the weights to `count` features, of which only the `columns` are used."""
        weights = np.zeros((len(self.weights), count + 1), np.float32)
        weights[:, np.append(columns, count)] = self.weights
        return LinearWeights(self.classes, weights)

    def scores(self, rows: Array) -> Array:
        return self.of_classes(self.weights[:, :-1] @ rows.T + self.weights[:, -1:])


@one_blas_thread()
def regress(
    rows: Array, classes: Array, weights: Array, ridge: Array, scatter: Array | None = None
) -> LinearWeights:
    """Fit to (sample, feature) `rows`. `ridge` is the penalty on each standardised feature.

    `scatter` is a covariance of the features, along which the scores should not vary.
    """
    weights = (weights / weights.sum()).astype(np.float32)
    means = weights @ rows
    scales = np.sqrt(weights @ (rows - means) ** 2) + np.float32(1e-3)
    scales *= np.sqrt(ridge / ridge.min())  # So that the search is well conditioned.
    standard = np.hstack([(rows - means) / scales, np.ones((len(rows), 1), np.float32)])
    extra = 0 if scatter is None else scatter / np.outer(scales, scales)
    penalty = np.pad(ridge.min() * np.eye(len(ridge)) + extra, (0, 1))

    def solved(units: Array, owners: Array) -> tuple[LinearWeights, Array]:
        few = len(owners) == 2 and len(penalty) <= _NEWTON
        found = (reweighted if few else _minimised)(standard, units, weights, penalty)
        slopes = found[:, :-1] / scales
        plain = np.column_stack([slopes, found[:, -1] - slopes @ means])
        result = LinearWeights(owners, (plain - plain[0]).astype(np.float32))
        wrong = result.scores(rows).argmax(axis=0) != classes
        return result, np.bincount(classes, weights * wrong)

    owners = np.arange(classes.max() + 1)
    best, errors = solved(classes, owners)
    if errors.sum() > _UNEXPLAINED:
        halves = 2 * classes
        for own in (classes == c for c in owners):
            halves[own] += _two_means(standard[own, :-1])
        present, units = np.unique(halves, return_inverse=True)
        finer, fewer = solved(units, present // 2)
        if _GAIN * fewer.sum() < errors.sum():
            return finer
    return best


def balanced(weights: Array, classes: Array) -> Array:
    """Scale the weights so that all classes count alike, however much of each is painted."""
    return weights / np.bincount(classes, weights)[classes]


def score_scale(scores: Array, classes: Array, weights: Array, scale_penalty: float) -> float:
    """The factor on the scores that fits the strokes best. The cut would erase weak scores."""
    factors = np.geomspace(1, 4, 17, dtype=np.float32)
    shares = softmax(scores[:, :, None] * factors)[classes, np.arange(len(classes))]
    misfits = weights @ -np.log(shares + 1e-9) / weights.sum()
    return float(factors[np.argmin(misfits + scale_penalty * factors**2)])


def reweighted(rows: Array, units: Array, weights: Array, penalty: Array) -> Array:
    """Fit two units by iteratively reweighted least squares."""
    slopes, second = np.zeros(len(penalty)), units.astype(np.float32)
    for _ in range(30):
        shares = expit(rows @ slopes.astype(np.float32))
        gradient = (weights * (shares - second)) @ rows + penalty @ slopes
        scaled = rows * np.sqrt(weights * shares * (1 - shares) + np.float32(1e-12))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + penalty, gradient)
        slopes -= step
        if step @ gradient < 1e-6:
            break
    return np.stack([np.zeros_like(slopes), slopes])


def _minimised(rows: Array, units: Array, weights: Array, penalty: Array) -> Array:
    from scipy.optimize import minimize  # Slow to load, and only a fit needs it.

    shape, examples = (units.max() + 1, rows.shape[1]), np.arange(len(rows))
    penalty = penalty * 4 / shape[0]  # Keeps the penalty per pair of units constant.

    def loss(flat: Array) -> tuple[float, Array]:
        slopes = flat.reshape(shape)
        shares = softmax(slopes.astype(np.float32) @ rows.T)
        misfit = -weights.astype(float) @ np.log(shares[units, examples] + 1e-30)
        shares[units, examples] -= 1
        pull = slopes @ penalty
        return float(misfit + (pull * slopes).sum() / 2), ((shares * weights) @ rows + pull).ravel()

    options = {"maxiter": 80, "ftol": 1e-6}
    start = np.zeros(np.prod(shape))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape)


def _two_means(rows: Array) -> Array:
    """Which rows are in the second cluster, from a start along the widest column."""
    centred = rows - rows.mean(axis=0)
    second = centred[:, centred.var(axis=0).argmax()] > 0
    for _ in range(8):
        if second.all() or not second.any():
            break
        one, other = centred[~second].mean(axis=0), centred[second].mean(axis=0)
        second = (centred - (one + other) / 2) @ (other - one) > 0
    return second
