"""The class of each object of a result, which its record holds as runs of ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.model import Model
from napari_egsis.workflows.steps.tiled import TileModel

KEY = "object_classes"
Runs = dict[str, list[list[int]]]
"""For each class's name, the first and the last id of each run."""


def class_names(model: Model | TileModel) -> dict[int, str]:
    """The name of each of a classifier's classes by id, with the background first."""
    given = model.class_names or ("",) * len(model.ids)
    return {label: name or f"class {label}" for name, label in zip(given, model.ids, strict=True)}


def runs_of(names: Mapping[int, str]) -> Runs:
    """The runs of ids for the name of each object's class."""
    runs: Runs = {}
    for number, name in sorted(names.items()):
        if (own := runs.setdefault(name, [])) and own[-1][1] == number - 1:
            own[-1][1] = number
        else:
            own.append([number, number])
    return runs


def names_in(runs: Runs) -> dict[int, str]:
    """The name of each object's class, by the object's id."""
    spans = ((name, first, last) for name, own in runs.items() for first, last in own)
    return {number: name for name, first, last in spans for number in range(first, last + 1)}


def classes_of(ids: Array, record: dict[str, Any], known: list[str]) -> Array:
    """The class name of each id. An unrecorded id has none, unless only one class is `known`."""
    runs: Runs = record.get(KEY, {})
    lone = len(known) == 1 and set(runs) <= set(known)
    spans = sorted((*span, name) for name, own in runs.items() for span in own)
    firsts, lasts, names = zip((0, 0, known[0] * lone), *spans, strict=True)
    places = np.searchsorted(np.array(firsts, np.uint64), ids.astype(np.uint64), "right") - 1
    places[ids > np.array(lasts, np.uint64)[places]] = 0
    return np.array(names, object)[places]
