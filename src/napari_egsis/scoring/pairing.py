"""Decide which labels of a prediction stand for which labels of the truth."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.evidence.seeds import whole_numbers
from napari_egsis.engine.image.layout import check_size
from napari_egsis.errors import InputError, check_same_shape

Mixed = Literal["ignore", "foreground"]
_MIXED, _WHITE = 128, 255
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


def pair(
    prediction: Any, truth: Any, mixed: Mixed = "ignore", truth_background: int | None = None
) -> Paired:
    if mixed not in ("ignore", "foreground"):
        raise InputError(f"mixed must be 'ignore' or 'foreground', not {mixed!r}.")
    check_same_shape("the truth", np.shape(truth), "the result", np.shape(prediction))
    check_size("The truth", np.size(truth))
    ours, theirs = _Labels(prediction, "The result"), _Labels(truth, "The truth")
    _refuse_smeared(theirs)
    theirs.background = (
        _truth_background(ours, theirs) if truth_background is None else truth_background
    )
    for side, other in ((ours, theirs), (theirs, ours)):
        foreign = len(side.counts) > 1 and not side.counts.keys() & other.objects()
        two_classes = len(side.counts) == 2 and len(other.objects()) == 1 < len(other.counts)
        if side.background is None and (foreign or two_classes):
            side.background = min(side.counts)
    left_out = [0] if 0 in theirs.counts and theirs.background != 0 else []
    if theirs.counts.keys() - {0} == {_MIXED, _WHITE} and theirs.background != _MIXED:
        left_out += [_MIXED] if mixed == "ignore" else []
        pairs = [(ours.objects(), [v for v in theirs.objects() if v not in left_out])]
    else:
        pairs = _pair_objects(ours, theirs)
    parts = [
        f"background: result {_listed([ours.background])} = truth {_listed([theirs.background])}"
    ]
    parts += [f"object: result {_listed(a)} = truth {_listed(b)}" for a, b in pairs[:8]]
    parts += [f"{len(pairs) - 8} more objects"] * (len(pairs) > 8)
    parts += [f"left out: truth {v} ({theirs.counts[v] / theirs.array.size:.1%})" for v in left_out]
    return Paired(
        prediction=ours.renumbered([a for a, _ in pairs]),
        truth=theirs.renumbered([b for _, b in pairs]),
        scored=~np.isin(theirs.array, left_out),
        ids=[b[-1] if b else a[-1] if a else 2 for a, b in pairs],
        text="; ".join(parts),
    )


class _Labels:
    def __init__(self, labels: Any, name: str) -> None:
        given = np.asarray(labels)
        self.array = whole_numbers(given, name, "Give a mask or an image of class ids.")
        values, counts = np.unique(self.array, return_counts=True)
        self.counts: dict[int, int] = dict(zip(values.tolist(), counts.tolist(), strict=True))
        self.background: int | None = 1 if 1 in self.counts else None
        if 0 in self.counts or given.dtype == bool:
            self.background = 0

    def objects(self) -> list[int]:
        return [value for value in self.counts if value not in (0, self.background)]

    def renumbered(self, groups: list[list[int]]) -> Array:
        number = {value: k for k, group in enumerate(groups, 1) for value in group}
        table = np.array([number.get(v, 0) for v in self.counts], np.min_scalar_type(len(groups)))
        return np.asarray(
            table[np.searchsorted(np.array(list(self.counts), self.array.dtype), self.array)]
        )


def _refuse_smeared(truth: _Labels) -> None:
    """A compressed or smoothly resized mask would otherwise pass for many small objects."""
    bright = sum(n for value, n in truth.counts.items() if 240 <= value <= _WHITE)
    dim = sum(n for value, n in truth.counts.items() if 16 <= value < 240)
    if len(truth.counts) > 8 and max(truth.counts) == _WHITE and bright > dim:
        raise InputError(
            f"The truth is a mask with stray levels ({_listed(list(truth.counts))}), as JPEG or "
            "smooth resizing leaves. Save it again as PNG or TIFF from the original."
        )


def _truth_background(ours: _Labels, theirs: _Labels) -> int | None:
    """With 0, 1 and more, the truth's 0 is either the background or the pixels to leave out."""
    values = theirs.counts.keys()
    if not (values > {0, 1}) or values == ours.counts.keys():
        return theirs.background
    if {value + 1 for value in values} == ours.counts.keys():
        return 0
    return int(values - {0} == ours.counts.keys() or theirs.counts[0] < theirs.counts[1])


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
