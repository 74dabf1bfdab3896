"""From the features of a few examples to every object's probabilities.

Classes may differ a little in many features, as cell types in a tissue do, or plainly in one, as
with a marker. So there are several discriminants, from one that uses all features to one that uses
the best few. Cross-validation on the examples decides how far each is trusted, and how confident
it may be.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.threads import one_blas_thread
from napari_egsis.engine.phenotypes.columns import Scaling, class_shares
from napari_egsis.engine.phenotypes.discriminant import POWERS, Discriminant, feature_weights
from napari_egsis.errors import InputError

_TRUST = (0.8, 0.15, 0.05)
"""The prior probability of each of the `POWERS`."""
_GAINS = np.geomspace(1, 64, 25)
_GAIN_PRIOR = -0.5 * (np.log(_GAINS / 5) / 0.7) ** 2
"""A gain turns scores into logits. This is the logarithm of each one's prior probability."""
_NEGLIGIBLE = 0.05
_FOLDS = 5
_MOST_FITTED, _MOST_VALIDATED = 2000, 120
"""Of more examples than these, the larger classes give an even sample."""
_ROWS = 512


class _Vote(NamedTuple):
    """What cross-validation says of one discriminant."""

    share: float
    gain: float
    biases: Array


@dataclass(frozen=True, eq=False)
class PhenotypeModel:
    classes: Array
    """The class ids, in ascending order."""
    _scaling: Scaling
    _voters: tuple[tuple[Discriminant, _Vote], ...]

    @classmethod
    def fit(cls, features: Array, classes: Array) -> Self:
        """Learn from (example, feature) rows in any order. All classes count alike."""
        ids, own = np.unique(classes, return_inverse=True)
        if len(ids) < 2:
            raise InputError("Give examples of at least two classes.")
        rows = np.asarray(features, np.float32)
        order = np.lexsort((*rows.T[::-1], own))
        order = order[_sample(own[order], _MOST_FITTED)]
        rows, own = rows[order], own[order]
        with one_blas_thread():
            scaling = Scaling.of(rows, own)
            values, some = scaling.apply(rows), _sample(own, _MOST_VALIDATED)
            votes = _validate(values[some], own[some], scaling)
            voters = tuple(
                (Discriminant.fit(values, own, weights), vote)
                for weights, vote in zip(feature_weights(values, own, scaling), votes, strict=True)
                if vote.share > _NEGLIGIBLE
            )
        return cls(ids, scaling, voters)

    def probabilities(self, features: Array) -> Array:
        """The (object, class) probabilities, if all classes were equally common."""
        found = np.zeros((len(features), len(self.classes)))
        with one_blas_thread():
            for start in range(0, len(features), _ROWS):
                values = self._scaling.apply(features[start : start + _ROWS])
                for discriminant, (share, gain, biases) in self._voters:
                    logits = gain * (discriminant.scores(values) - biases)
                    found[start : start + _ROWS] += share * softmax(logits, axis=1)
        return np.asarray(found / found.sum(axis=1, keepdims=True))


def _sample(own: Array, most: int) -> Array:
    """At most about `most` evenly spread indices into sorted classes. Small classes stay whole."""
    counts = np.bincount(own)
    totals = np.minimum(counts, np.arange(1, most + 1)[:, None]).sum(axis=1)
    cap = max(int(np.count_nonzero(totals <= most)), 2)
    spans = zip(counts.cumsum() - counts, counts, strict=True)
    return np.concatenate([start + np.arange(min(n, cap)) * n // min(n, cap) for start, n in spans])


def _validate(values: Array, own: Array, scaling: Scaling) -> list[_Vote]:
    """Judge each discriminant on examples that neither it nor its weights have seen."""
    tested = np.bincount(own)[own] > 1
    folds = np.where(tested, np.arange(len(own)) % _FOLDS, -1)
    scores = np.zeros((len(POWERS), len(own), own.max() + 1))
    for fold in np.unique(folds[tested]):
        kept = folds != fold
        for n, weights in enumerate(feature_weights(values[kept], own[kept], scaling)):
            discriminant = Discriminant.fit(values[kept], own[kept], weights)
            scores[n, ~kept] = discriminant.scores(values[~kept])
    biases = np.array([_biases(one, own) for one in scores])
    logits = (scores - biases[:, None]) * _GAINS[:, None, None, None]
    logs = log_softmax(logits, axis=-1)[..., np.arange(len(own)), own]
    shares = class_shares(own)
    posterior = logs @ (tested * shares / (shares @ shares)) + _GAIN_PRIOR[:, None]
    gains = np.exp(np.log(_GAINS) @ softmax(posterior, axis=0))
    trust = softmax(logsumexp(posterior, axis=0) + np.log(_TRUST))
    return [_Vote(*one) for one in zip(trust, gains, biases, strict=True)]


def _biases(scores: Array, own: Array) -> Array:
    """What to take from each class's scores, so that borders lie midway between unseen examples.

    A class with more examples resembles more objects by chance, and would claim too many. Between
    classes with as many examples there is no such bias, and an estimate would only add noise. A
    lone example cannot be held out, and counts with scores of 0.
    """
    counts = np.bincount(own)
    means = np.array([scores[own == n].mean(axis=0) for n in range(len(counts))])
    leads = np.diag(means)[:, None] - means
    unequal = 1 - np.minimum.outer(counts, counts) / np.maximum.outer(counts, counts)
    return np.asarray(((leads - leads.T) / 2 * unequal).mean(axis=1))
