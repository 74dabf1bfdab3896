"""Decide which labels of a prediction stand for which labels of the truth."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.scoring.rules import (
    QUESTIONS,
    Counts,
    Rules,
    ambiguity_error,
    possible_rules,
    rules_for_truth_alone,
)
from napari_egsis.scoring.soft_masks import MIXED, WHITE, stray_levels, thresholded

DEFAULT_RULES = Rules()
_SCORE_TOLERANCE = 0.0005
_Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Paired:
    """Both arrays in one numbering: 0 is background, and object class `k` is `ids[k - 1]`."""

    prediction: Array
    truth: Array
    scored: Array
    """False where the truth leaves a pixel out."""
    ids: list[int]
    text: str
    rules: Rules = DEFAULT_RULES
    """How the truth was read, so that other results can be scored the same way."""

    def overlaps(self) -> Array:
        """Precision, recall, F1 and IoU of each class, as (class, metric)."""
        ours, theirs = self.prediction[self.scored], self.truth[self.scored]
        predicted, true, hits = (
            np.bincount(labels, minlength=len(self.ids) + 1)[1:]
            for labels in (ours, theirs, ours[ours == theirs])
        )
        totals = np.array([predicted, true, (predicted + true) / 2, predicted + true - hits])
        return np.where(predicted + true == 0, 1.0, hits / np.maximum(totals, 0.5)).T


def pair(prediction: Any, truth: Any, rules: Rules = DEFAULT_RULES, seeds: Any = None) -> Paired:
    check_same_shape("the truth", np.shape(truth), "the result", np.shape(prediction))
    if seeds is not None:
        check_same_shape("the seeds", np.shape(seeds), "the result", np.shape(prediction))
    check_size("The truth", np.size(truth))
    ours = _Labels.of(prediction, "The result")
    theirs = _read_truth(truth, rules, len(ours.counts))
    if not ours.counts:
        raise InputError("The truth leaves no pixel to score.")
    readings = possible_rules(rules, ours.array, theirs.array, ours.counts, theirs.counts, seeds)
    found, refusals = [], []
    for reading in readings:
        try:
            found.append(_paired(ours, theirs, reading))
        except InputError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    first, *others = found
    for other in others:
        if np.abs(first.overlaps().mean(0) - other.overlaps().mean(0)).max() > _SCORE_TOLERANCE:
            name = next(n for n in QUESTIONS if getattr(first.rules, n) != getattr(other.rules, n))
            raise ambiguity_error(name, first.rules)
    return replace(first, rules=replace(first.rules, prediction_background=None))


def read_alone(truth: Any, rules: Rules) -> Paired:
    """Pair the truth with itself, to find its classes and the pixels that it leaves out."""
    check_size("The truth", np.size(truth))
    theirs = _read_truth(truth, rules, 2)
    rules = rules_for_truth_alone(rules, theirs.counts)
    return _paired(theirs, theirs, replace(rules, prediction_background=rules.truth_background))


@dataclass
class _Labels:
    array: Array
    counts: Counts
    is_mask: bool
    background: int | None = None
    remarks: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, labels: Any, name: str, void: Any = None) -> "_Labels":
        """Check and count the labels. Only the `void` label may be negative."""
        given, remedy = np.asarray(labels), "Give a mask or an image of class ids."
        if isinstance(void, int | np.integer) and void < 0 and given.dtype.kind in "if":
            whole_numbers(given[given != void], name, remedy)
            array = given.astype(np.int64)
        else:
            array = whole_numbers(given, name, remedy)
        values, counts = (one.tolist() for one in np.unique(array, return_counts=True))
        return cls(array, dict(zip(values, counts, strict=True)), given.dtype == bool)

    def read_as(self, background: int | None, void: Any = None) -> "_Labels":
        """Drop the void label, and set the background. By default that is 0 or, without any, 1."""
        counts = {value: n for value, n in self.counts.items() if value != void}
        if background is None:
            background = 0 if 0 in counts or self.is_mask else 1 if 1 in counts else None
        return replace(self, counts=counts, background=background)

    def objects(self) -> list[int]:
        return [value for value in self.counts if value not in (0, self.background)]

    def renumbered(self, groups: list[list[int]]) -> Array:
        number = {value: k for k, group in enumerate(groups, 1) for value in group}
        table = np.array([number.get(v, 0) for v in self.counts], np.min_scalar_type(len(groups)))
        values = np.array(list(self.counts), self.array.dtype)
        return np.asarray(table[np.searchsorted(values, self.array)])


def _read_truth(truth: Any, rules: Rules, classes: int) -> _Labels:
    """Read the truth. Threshold a blurred mask, unless the result has as many `classes`."""
    theirs = _Labels.of(truth, "The truth", rules.void)
    if rules.void == WHITE or len(theirs.counts) == classes:
        return theirs
    if not (stray := stray_levels(theirs.array, theirs.counts)):
        return theirs
    soft = sum(theirs.counts[level] for level in stray)
    if soft <= theirs.counts[WHITE] / 10:
        remark = f"{soft:,} soft pixels of the truth were rounded to 0 or 255"
        return replace(_Labels.of(thresholded(theirs.array), "The truth"), remarks=[remark])
    if len(theirs.counts) <= 8:
        return theirs
    raise InputError(
        f"The truth is a mask with stray levels ({_listed(list(theirs.counts))}), as JPEG or "
        "smooth resizing leaves. Save it again as PNG or TIFF from the original."
    )


def _paired(result: _Labels, truth: _Labels, rules: Rules) -> Paired:
    erased = 0 if rules.prediction_background else None
    ours = result.read_as(rules.prediction_background, rules.void if result is truth else erased)
    theirs = truth.read_as(rules.truth_background, rules.void)
    for side, other in ((ours, theirs), (theirs, ours)):
        foreign = len(side.counts) > 1 and not side.counts.keys() & other.objects()
        two_classes = len(side.counts) == 2 and len(other.objects()) == 1 < len(other.counts)
        if side.background is None and (foreign or two_classes):
            side.background = min(side.counts)
    left_out = [v for v in truth.counts if v == rules.void or (v == 0 and theirs.background != 0)]
    if theirs.counts.keys() - {0} == {MIXED, WHITE} and theirs.background != MIXED:
        left_out += [MIXED] if rules.mixed == "ignore" else []
        pairs = [(ours.objects(), [v for v in theirs.objects() if v not in left_out])]
    else:
        pairs = _pair_objects(ours, theirs)
    backgrounds = [erased if erased in result.counts else None, ours.background]
    parts = [f"background: result {_listed(backgrounds)} = truth {_listed([theirs.background])}"]
    parts += [f"object: result {_listed(a)} = truth {_listed(b)}" for a, b in pairs[:8]]
    parts += [f"{len(pairs) - 8} more objects"] * (len(pairs) > 8)
    parts += [f"left out: truth {v} ({truth.counts[v] / truth.array.size:.1%})" for v in left_out]
    return Paired(
        prediction=result.renumbered([a for a, _ in pairs]),
        truth=truth.renumbered([b for _, b in pairs]),
        scored=~np.isin(theirs.array, left_out),
        ids=[b[-1] if b else a[-1] if a else 2 for a, b in pairs],
        text="; ".join(parts + truth.remarks),
        rules=rules,
    )


def _pair_objects(ours: _Labels, theirs: _Labels) -> list[_Pair]:
    predicted, true = ours.objects(), theirs.objects()
    same_ids = ours.background == theirs.background != 0
    if len(predicted) <= 1 >= len(true) or (min(len(predicted), len(true)) <= 1 and not same_ids):
        return [(predicted, true)]
    shift = (ours.background or 0) - (theirs.background or 0)
    for offset in (shift,) if 1 in predicted + true else (0, shift):
        moved = {value - offset for value in predicted}
        if moved <= set(true) or moved >= set(true) or (same_ids and moved & set(true)):
            return [
                ([v + offset] * (v in moved), [v] * (v in true)) for v in sorted(moved | set(true))
            ]
    if len(predicted) == len(true):
        return [([a], [b]) for a, b in zip(predicted, true, strict=True)]
    if min(len(predicted), len(true)) == 1:
        return [(predicted, true)]
    raise InputError(
        f"The result's objects ({_listed(predicted)}) cannot be paired with the truth's "
        f"({_listed(true)}). Paint the seeds with the truth's ids."
    )


def _listed(values: list[int] | list[int | None]) -> str:
    shown = [str(value) for value in values if value is not None]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:6], "…", shown[-1]]) or "none"
