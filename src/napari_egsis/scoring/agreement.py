"""The ceiling: how well the references of one image agree with each other."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.scoring.metrics import Score, mean_score, score_paired
from napari_egsis.scoring.pairing import Mixed, Paired, pair


class Agreement(NamedTuple):
    method: Score
    """The prediction's mean score against the references."""
    references: Score
    """The mean score of each reference against each of the others."""


def agreement(
    prediction: Any,
    references: Sequence[Any],
    *,
    mixed: Mixed = "ignore",
    truth_background: int | None = None,
    seeds: Any = None,
    spacing: Sequence[float] | None = None,
) -> Agreement:
    """Put a prediction's score beside the agreement of two or more references.

    The options are those of `score`. A pixel that either of two references leaves out is left out
    of their comparison.
    """
    if len(references) < 2:
        raise InputError(f"Agreement needs at least two references, not {len(references)}.")
    paired = [pair(prediction, reference, mixed, truth_background) for reference in references]
    if len({len(one.ids) for one in paired}) > 1:
        raise InputError(
            "The references have different numbers of classes, so they cannot be compared."
        )
    between = [
        Paired(np.where(a.scored, a.truth, b.truth), b.truth, a.scored & b.scored, b.ids, "")
        for a, b in permutations(paired, 2)
    ]
    method, ceiling = (
        [score_paired(p, seeds, spacing) for p in group] for group in (paired, between)
    )
    return Agreement(mean_score(method), mean_score(ceiling))
