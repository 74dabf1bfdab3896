"""Score a segmentation against ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import checked_spacing
from napari_egsis.errors import InputError
from napari_egsis.scoring.boundary import compare_outlines, outlines
from napari_egsis.scoring.pairing import Paired, pair
from napari_egsis.scoring.rules import Mixed, Rules, Void

METRICS = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "iou": "IoU",
    "boundary_f": "Boundary F",
    "hd95": "HD95",
    "band_error": "Band error",
}
LOWER_IS_BETTER = frozenset({"hd95", "band_error"})
FALSE_POSITIVE, FALSE_NEGATIVE, CONFUSED = 1, 2, 3
ERROR_NAMES = {
    FALSE_POSITIVE: "false positive",
    FALSE_NEGATIVE: "false negative",
    CONFUSED: "wrong object",
}
ERROR_COLORS = {FALSE_POSITIVE: "#e69f00", FALSE_NEGATIVE: "#56b4e9", CONFUSED: "#cc79a7"}
"""The colors are from Okabe and Ito's palette, which suits color-blind readers."""


@dataclass(frozen=True, kw_only=True)
class Score:
    """Means over the object classes, each of which has its own entry in `classes`.

    Attributes
    ----------
    precision, recall, f1, iou : float
        Over pixels, from 0 to 1. F1 is the Dice coefficient.
    boundary_f : float
        The F-score of the outline pixels that lie within the tolerance of the other outline.
    hd95 : float
        The larger of the two directed 95th-percentile distances between the outlines.
    band_error : float or None
        The share of wrong pixels among those that the seeds left open, if seeds were given.
    classes : mapping of int to Score
        By the truth's id.
    pairing : str
        Which labels were taken to match, in words.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> found = egsis.score(np.array([[1, 2, 3, 1]]), np.array([[1, 2, 3, 3]]))
    >>> found.iou, found.classes[2].iou, found.classes[3].iou
    (0.75, 1.0, 0.5)
    """

    precision: float
    recall: float
    f1: float
    iou: float
    boundary_f: float
    hd95: float
    band_error: float | None = None
    classes: Mapping[int, "Score"] = field(default_factory=dict, repr=False)
    pairing: str = ""


def score(
    prediction: Any,
    truth: Any,
    *,
    mixed: Mixed = "ignore",
    truth_background: int | None = None,
    void: Void = None,
    prediction_background: int | None = None,
    seeds: Any = None,
    spacing: Sequence[float] | None = None,
    tolerance: float | None = None,
) -> Score:
    """Compare two masks or images of class ids. `Score.pairing` says how they were read.

    Parameters
    ----------
    prediction : array_like of int
        The segmentation: a mask, or an image of class ids.
    truth : array_like of int
        The reference, of the same shape.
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
    tolerance : float, optional
        How near an outline must be for `Score.boundary_f`; by default two pixels.

    Returns
    -------
    score : Score
        The means over the object classes, and each class's own.

    Raises
    ------
    InputError
        If the shapes differ, the labels cannot be paired, or no pixel is left to score; or if two
        readings of the labels score differently, and nothing tells which is meant.

    Notes
    -----
    A class that is absent from both arrays scores 1; absent from one, it scores 0, and its `hd95`
    is the image's diagonal.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> truth = np.ones((20, 30), np.uint8)
    >>> truth[5:15, 5:15] = 2
    >>> found = egsis.score(np.roll(truth, 2, axis=1), truth, spacing=(0.5, 0.5))
    >>> round(found.iou, 3), found.hd95
    (0.667, 1.0)
    """
    rules = Rules(mixed, truth_background, void, prediction_background)
    return score_paired(pair(prediction, truth, rules, seeds), seeds, spacing, tolerance)


def score_paired(
    paired: Paired,
    seeds: Any,
    spacing: Sequence[float] | None,
    tolerance: float | None = None,
    frames: int = 0,
) -> Score:
    """Score paired labels. The first `frames` axes are not space, so no outline crosses them."""
    result, count = paired.prediction, len(paired.ids)
    if result.ndim == 0 or not paired.scored.any():
        raise InputError("The truth leaves no pixel to score.")
    steps = checked_spacing(spacing, result.ndim - frames)
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"tolerance must be a distance from 0 up, not {tolerance}.")
    tolerance = 2 * min(steps) if tolerance is None else tolerance
    diagonal = float(np.linalg.norm(np.multiply(result.shape[frames:], steps)))
    actual = np.where(paired.scored, paired.truth, result)  # Unscored pixels agree.
    apart = (diagonal,) * frames + steps
    lines = (outlines(labels, count, apart, frames) for labels in (result, actual))
    distances = [compare_outlines(a, b, tolerance, diagonal) for a, b in zip(*lines, strict=True)]
    table = np.hstack([paired.overlaps(), distances])
    band_error = None
    if seeds is not None:
        band = (np.asarray(seeds) == 0) & paired.scored
        band_error = float(np.mean(result[band] != actual[band])) if band.any() else 0.0
    return Score(
        **_named(table.mean(axis=0)),
        band_error=band_error,
        classes={label: Score(**_named(row)) for label, row in zip(paired.ids, table, strict=True)},
        pairing=paired.text,
    )


def error_map(paired: Paired) -> Array:
    """Each pixel's kind of error, or 0 where it is right or is left out."""
    result, actual = paired.prediction, paired.truth
    *kinds, otherwise = np.array([0, FALSE_POSITIVE, FALSE_NEGATIVE, CONFUSED], np.uint8)
    right = (result == actual) | ~paired.scored
    return np.select([right, actual == 0, result == 0], kinds, otherwise)


def mean_score(scores: Sequence[Score]) -> Score:
    values = {name: [getattr(one, name) for one in scores] for name in METRICS}
    means: dict[str, Any] = {n: float(np.mean(v)) for n, v in values.items() if None not in v}
    return Score(**means)


def metric_values(result: Score, prefix: str = "") -> dict[str, float | None]:
    return {prefix + name: getattr(result, name) for name in METRICS}


def _named(row: Array) -> dict[str, Any]:
    return dict(zip(METRICS, row.tolist(), strict=False))
