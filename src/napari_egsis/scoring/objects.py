"""Score objects against true ones, by their overlap and whatever their ids."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import as_arraylike
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.scoring.overlaps import Overlaps

THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
"""The IoUs for a match. From 0.5 up an object can match only one other, so matching is simple."""
CORRECT, FALSE, MISSED, SPLIT, MERGED = 1, 2, 3, 4, 5
OUTCOME_NAMES = {
    CORRECT: "correct",
    FALSE: "false",
    MISSED: "missed",
    SPLIT: "split",
    MERGED: "merged",
}
OUTCOME_COLORS = {
    CORRECT: "#009e73",
    FALSE: "#e69f00",
    MISSED: "#56b4e9",
    SPLIT: "#f0e442",
    MERGED: "#cc79a7",
}
"""Okabe and Ito's colors. False and missed objects look like false and missed pixels."""


@dataclass(frozen=True, kw_only=True)
class ObjectScore:
    """How well objects were found. Two objects match if their IoU is above 0.5.

    Attributes
    ----------
    precision, recall, f1 : float
        The share of the found objects that match, that of the true ones, and their harmonic mean.
    panoptic_quality : float
        F1 times the mean IoU of the matches.
    matched, false, missed : int
        How many pairs match, and how many found and how many true objects have no match.
    splits : int
        How many true objects hold more than half of each of two or more found ones.
    merges : int
        How many found objects hold more than half of each of two or more true ones.
    by_iou : mapping of float to ObjectScore
        The same where a match needs an IoU above 0.5, 0.6, 0.7, 0.8 and 0.9.

    Examples
    --------
    >>> import napari_egsis as egsis
    >>> found = egsis.score_objects([[7, 7, 7, 0, 0, 5]], [[1, 1, 1, 1, 0, 2]])
    >>> found.f1, found.by_iou[0.8].f1, found.panoptic_quality
    (1.0, 0.5, 0.875)
    """

    precision: float
    recall: float
    f1: float
    panoptic_quality: float
    matched: int
    false: int
    missed: int
    splits: int
    merges: int
    by_iou: Mapping[float, "ObjectScore"] = field(default_factory=dict, repr=False)


def score_objects(prediction: Any, truth: Any) -> ObjectScore:
    """Match the objects of two label images by their overlap, whatever their ids.

    Parameters
    ----------
    prediction : array_like of int
        0 for the background and an id per object, in any number of dimensions.
    truth : array_like of int
        The true objects, in the same way and of the same shape.

    Returns
    -------
    score : ObjectScore
        For matches with an IoU above 0.5, and in `by_iou` for stricter ones.

    Raises
    ------
    InputError
        If the shapes differ, there are no pixels, or an array is a boolean mask or holds anything
        but whole numbers from 0 up. Class labels, whose background is 1, are refused too.

    Notes
    -----
    All pixels of an id are one object, whether or not they touch. If neither array has an object,
    precision, recall, F1 and panoptic quality [1]_ are 1; if only one has any, they are 0.

    References
    ----------
    .. [1] Kirillov, He, Girshick, Rother and Dollár, "Panoptic Segmentation", CVPR 2019.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> truth = np.zeros((20, 40), np.uint8)
    >>> truth[5:15, 2:10], truth[5:15, 10:18], truth[5:15, 25:35] = 1, 2, 3
    >>> egsis.score_objects(np.array([0, 30, 10, 20])[truth], truth).f1
    1.0
    >>> fused = egsis.score_objects(np.array([0, 1, 1, 2])[truth], truth)
    >>> fused.f1, fused.matched, fused.false, fused.missed, fused.merges
    (0.4, 1, 1, 2, 1)
    """
    overlaps = Overlaps.of(prediction, truth)
    refuse_classes(as_arraylike(prediction), "the prediction")
    refuse_classes(as_arraylike(truth), "the truth")
    return score_overlaps(overlaps)


def score_overlaps(overlaps: Overlaps) -> ObjectScore:
    found, true, iou = overlaps.found, overlaps.true, overlaps.iou
    splits = int(np.count_nonzero(true.tally(overlaps.dividing(true, found))))
    merges = int(np.count_nonzero(found.tally(overlaps.dividing(found, true))))
    mean_count = (found.count + true.count) / 2

    def share(part: float, total: float) -> float:
        return float(part / total if total else mean_count == 0)

    def above(threshold: float) -> ObjectScore:
        matches = iou[iou > threshold]
        return ObjectScore(
            precision=share(len(matches), found.count),
            recall=share(len(matches), true.count),
            f1=share(len(matches), mean_count),
            panoptic_quality=share(np.sort(matches).sum(), mean_count),  # Same for any ids.
            matched=len(matches),
            false=found.count - len(matches),
            missed=true.count - len(matches),
            splits=splits,
            merges=merges,
        )

    by_iou = {threshold: above(threshold) for threshold in THRESHOLDS}
    return replace(by_iou[THRESHOLDS[0]], by_iou=by_iou)


def outcome_map(overlaps: Overlaps) -> Array:
    """An image in which each found or missed object has the label of its outcome.

    A split or a merge overrides the matches and misses that it causes. Where a false object
    overlaps a missed one the smaller shows, so that neither hides the other.
    """
    found, true, matches = overlaps.found, overlaps.true, overlaps.iou > THRESHOLDS[0]
    splits, merges = overlaps.dividing(true, found), overlaps.dividing(found, true)
    outcomes = np.select(
        [found.tally(pairs) > 0 for pairs in (merges, splits, matches)],
        [MERGED, SPLIT, CORRECT],
        FALSE,
    ).astype(np.uint8)
    missed = true.tally(matches | splits | merges) == 0
    outcomes[0] = missed[0] = 0
    runs = outcomes[found.runs]
    on_top = (found.runs == 0) | (true.sizes[true.runs] < found.sizes[found.runs])
    runs[missed[true.runs] & on_top] = MISSED
    return overlaps.image(runs)
