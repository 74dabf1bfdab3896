"""A set's options as entries of `work.json`, which cannot hold an infinite limit, and back."""

import math
from dataclasses import replace

from napari_egsis.measuring.conditions import Exclusion, Filter, Range
from napari_egsis.project.options import SetOptions, Threshold
from napari_egsis.project.storage.schema import ConditionEntry, OptionsEntry


def options_entry(options: SetOptions) -> OptionsEntry:
    thresholds = [(one.class_id, _entry(one.column, one.limits)) for one in options.thresholds]
    filters = [_entry(*one) for one in options.filters]
    return OptionsEntry.model_validate(
        vars(options) | {"thresholds": thresholds, "filters": filters}
    )


def options_from(entry: OptionsEntry) -> SetOptions:
    return replace(
        SetOptions(**vars(entry)),
        thresholds=tuple(Threshold(n, one.column, _range(one)) for n, one in entry.thresholds),
        ratios=tuple(entry.ratios),
        filters=tuple(
            (one.column, Exclusion(frozenset(one.excluded)) or _range(one)) for one in entry.filters
        ),
    )


def _entry(column: str, condition: Filter) -> ConditionEntry:
    if isinstance(condition, Exclusion):
        return ConditionEntry(column=column, excluded=sorted(condition.values))
    low, high = (x if math.isfinite(x) else None for x in (condition.low, condition.high))
    return ConditionEntry(column=column, low=low, high=high)


def _range(entry: ConditionEntry) -> Range:
    low, high = entry.low, entry.high
    return Range(-math.inf if low is None else low, math.inf if high is None else high)
