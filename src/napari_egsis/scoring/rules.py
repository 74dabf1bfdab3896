"""Decide which labels are background and which are left out, from the user or from the arrays.

Each function returns the interpretations that remain possible. Between two answers there is always
a range of inputs that allows both, so that a few pixels never flip one answer into the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError

Mixed = Literal["ignore", "foreground"]
Void = int | Literal["none"] | None
Counts = dict[int, int]
QUESTIONS = {
    "void": ("The truth's {void} may be an object, or pixels to leave out.", "'none' or to {void}"),
    "prediction_background": (
        "The result's 0 may be its background, or pixels erased from a result whose background is "
        "{prediction_background}.",
        "0 or to {prediction_background}",
    ),
    "truth_background": (
        "The truth's 0 may be its background, or pixels to leave out beside a background of 1.",
        "0 or to 1",
    ),
}
_USUAL_VOIDS = (255, 65535)


@dataclass(frozen=True)
class Rules:
    """How to interpret the labels. A field is None if the user has not set it."""

    mixed: Mixed = "ignore"
    truth_background: int | None = None
    void: Void = None
    prediction_background: int | None = None

    def __post_init__(self) -> None:
        if self.mixed not in ("ignore", "foreground"):
            raise InputError(f"mixed must be 'ignore' or 'foreground', not {self.mixed!r}.")
        if not isinstance(self.void, int | np.integer | None) and self.void != "none":
            raise InputError(f"void must be a whole number or 'none', not {self.void!r}.")
        if self.truth_background is not None and self.void == self.truth_background:
            raise InputError(f"The truth's {self.void} cannot be both its background and void.")


class AmbiguousLabelsError(InputError):
    """Two interpretations of the labels score differently, and nothing tells which is meant."""

    option = question = ""


def ambiguity_error(option: str, rules: Rules) -> AmbiguousLabelsError:
    question, answers = (text.format(**vars(rules)) for text in QUESTIONS[option])
    flag = f" (--{option.replace('_', '-')})" * (option != "prediction_background")
    error = AmbiguousLabelsError(f"{question} Say which: set {option}{flag} to {answers}.")
    error.option, error.question = option, question
    return error


def parse_void(text: str | None) -> Void:
    text = (text or "").strip().lower()
    try:
        return None if not text else "none" if text == "none" else int(text)
    except ValueError:
        raise InputError(f"void must be a whole number or 'none', not {text!r}.") from None


def possible_rules(
    rules: Rules, result: Array, truth: Array, found: Counts, actual: Counts, seeds: Any
) -> Iterator[Rules]:
    """Yield each possible set of rules. `found` and `actual` count the result and the truth."""
    for void in _voids(found, actual) if rules.void is None else [rules.void]:
        kept = {label: n for label, n in actual.items() if label != void}
        given = rules.prediction_background
        for own in _result_backgrounds(result, truth, found, kept) if given is None else [given]:
            options = [rules.truth_background]
            if rules.truth_background is None and kept.keys() > {0, 1}:
                options = _by_seeds(seeds, truth, kept)
                options = options or _by_result(result, truth, found, kept, own)
            for true in options:
                yield replace(rules, void=void, prediction_background=own, truth_background=true)


def rules_for_truth_alone(rules: Rules, actual: Counts) -> Rules:
    """Complete the rules for a truth that has no result to compare it with."""
    if rules.void is None and len(voids := _voids({}, actual)) > 1:
        raise ambiguity_error("void", replace(rules, void=voids[0]))
    if rules.truth_background is not None or not actual.keys() - {rules.void} > {0, 1}:
        return rules
    if max(actual[0], actual[1]) < 1.25 * min(actual[0], actual[1]):
        raise ambiguity_error("truth_background", rules)
    return replace(rules, truth_background=int(actual[0] < actual[1]))


def _voids(found: Counts, actual: Counts) -> list[Void]:
    """The possible void labels: 255 or 65535 far above the other ids, unless the result has it."""
    *others, top = sorted(actual)
    if top not in _USUAL_VOIDS or top in found or len(others) < 2 or others[-1] > top / 4:
        return ["none"]
    return ["none"] if len(found.keys() - {0}) == len(actual) else [top, "none"]


def _result_backgrounds(
    result: Array, truth: Array, found: Counts, actual: Counts
) -> list[int | None]:
    """The result's possible backgrounds: 0, unless that is an erased patch beside another."""
    labels = sorted(found.keys() - {0})
    if 0 not in found or len(labels) < 2 or not actual or found[0] > found[labels[0]]:
        return [None]
    lowest = min(actual)
    same_ids = {label + lowest for label in found} == actual.keys()
    if (same_ids and found[0] > actual[lowest] / 2) or _share(result == 0, truth == lowest) > 0.5:
        return [0]
    ground = truth == (1 if actual.get(1, 0) > actual[lowest] else lowest)
    erased = _share(result == 0, ground & (result <= labels[0]))
    if erased > 2 / 3:
        return [0]
    unlike = not same_ids or found[0] < actual[lowest] / 4
    return [labels[0]] if erased < 1 / 3 and unlike else [labels[0], 0]


def _by_seeds(seeds: Any, truth: Array, actual: Counts) -> list[int | None]:
    """The truth's background according to the seeds, which tell it however poor the result is."""
    if seeds is None or not ((seeds := np.asarray(seeds)) == BACKGROUND).any():
        return []
    on_zero, on_one = (seeds[(truth == label) & (seeds > 0)] == BACKGROUND for label in (0, 1))
    if not on_one.size:
        return [0] if on_zero.size and on_zero.mean() > 0.9 else []
    if on_one.mean() < 0.1:
        return [0]
    return [1] if on_one.mean() > 0.9 and actual[0] < 2 * actual[1] else []


def _by_result(
    result: Array, truth: Array, found: Counts, actual: Counts, background: int | None
) -> list[int | None]:
    """The truth's possible backgrounds, by whether the result's lies on its 0 or on its 1."""
    ids = found.keys() - {0} if background else found.keys()
    empty = result <= (background or min(ids))
    on_zero, on_one = (_share(empty, truth == label) for label in (0, 1))
    contrast, rare, common = on_zero - on_one, 2 * actual[0] < actual[1], actual[0] > 2 * actual[1]
    if ids == actual.keys() or (contrast > 0.5 and not rare):
        return [0]
    if ids == {label + 1 for label in actual}:
        return [1, 0] if rare and contrast < -0.25 else [0]
    if rare:
        shifted = not ids <= actual.keys() and {label - 1 for label in ids} <= actual.keys()
        return [1, 0] if (contrast > 0.25 or shifted) and on_zero > 0.75 else [1]
    # With much 0, the truth is either sparse, or has as its 1 an object that the result has missed.
    beyond = _share(truth == 0, ~empty) if _share(~empty, truth > 1) > 0.5 else 0
    if ids == actual.keys() - {0}:
        sparse = on_one > 0.75 and (beyond > 0.25 or not common)
        return [1] if sparse or contrast < (-0.1 if common else 0.25) else [1, 0]
    if common:
        return [1, 0] if on_one > 0.75 and beyond > 0.7 else [0]
    return [1] if actual[0] < actual[1] and on_one > 0.75 else [1, 0]


def _share(what: Array, among: Array) -> float:
    return int(np.count_nonzero(what & among)) / max(int(np.count_nonzero(among)), 1)
