"""How well the references of one image agree with each other."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from napari_egsis.errors import InputError
from napari_egsis.scoring.metrics import Score, mean_score, score_paired
from napari_egsis.scoring.pairing import Paired, pair
from napari_egsis.scoring.rules import Mixed, Rules, Void


class Agreement(NamedTuple):
    """A prediction's score beside its ceiling, as `agreement` gives them.

    Attributes
    ----------
    method : Score
        The prediction's mean score against the references.
    references : Score
        The mean score of each reference against each of the others.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> wide, narrow = np.array([[1, 2, 2]]), np.array([[1, 1, 2]])
    >>> method, references = egsis.agreement(wide, [wide, narrow])
    >>> method.iou, references.iou
    (0.75, 0.5)
    """

    method: Score
    references: Score


def agreement(
    prediction: Any,
    references: Sequence[Any],
    *,
    mixed: Mixed = "ignore",
    truth_background: int | None = None,
    void: Void = None,
    prediction_background: int | None = None,
    seeds: Any = None,
    spacing: Sequence[float] | None = None,
) -> Agreement:
    """Put a prediction's score beside the agreement of two or more references.

    A pixel that either of two references leaves out is left out of their comparison.

    Parameters
    ----------
    prediction : array_like of int
        The segmentation: a mask, or an image of class ids.
    references : sequence of array_like
        At least two truths, of the prediction's shape.
    mixed : {"ignore", "foreground"}
        Whether 128 in a truth of 0, 128 and 255 is left out or counts as foreground.
    truth_background : int, optional
        The truth's background label. Unless it is 0, 0 is left out.
    void : int or "none", optional
        A label of the truth that is left out, such as 255; "none" says that there is none.
    prediction_background : int, optional
        The prediction's background label. Its 0 is background in any case.
    seeds : array_like of int, optional
        The seeds behind the prediction, for `Score.band_error`.
    spacing : sequence of float, optional
        A pixel's size along each axis, which gives the unit of distances.

    Returns
    -------
    agreement : Agreement

    Raises
    ------
    InputError
        If there are fewer than two references, their numbers of classes differ, or `score` would
        refuse one.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> truth = np.ones((20, 30), np.uint8)
    >>> truth[5:15, 5:15] = 2
    >>> found = egsis.agreement(truth, [truth, np.roll(truth, 2, axis=1)])
    >>> round(found.method.iou, 3), round(found.references.iou, 3)
    (0.833, 0.667)
    """
    if len(references) < 2:
        raise InputError(f"Agreement needs at least two references, not {len(references)}.")
    rules = Rules(mixed, truth_background, void, prediction_background)
    paired = [pair(prediction, reference, rules, seeds) for reference in references]
    method = mean_score([score_paired(one, seeds, spacing) for one in paired])
    return Agreement(method, ceiling(paired, seeds, spacing))


def ceiling(
    paired: Sequence[Paired], seeds: Any, spacing: Sequence[float] | None, frames: int = 0
) -> Score:
    """The mean score of each reference against each of the others."""
    if len({len(one.ids) for one in paired}) > 1:
        raise InputError(
            "The references have different numbers of classes, so they cannot be compared."
        )
    between = [
        Paired(np.where(a.scored, a.truth, b.truth), b.truth, a.scored & b.scored, b.ids, "")
        for a, b in permutations(paired, 2)
    ]
    return mean_score([score_paired(one, seeds, spacing, frames=frames) for one in between])
