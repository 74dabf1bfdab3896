"""Object scores as table columns, and warnings about labels that may not be objects."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.scoring.objects import ObjectScore

RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
"""The metrics that have a column for each IoU threshold, such as "f1_0.5"."""
OBJECT_F1 = "f1_0.5"
OBJECT_RATES = {
    "precision_0.5": "Precision at 0.5",
    "recall_0.5": "Recall at 0.5",
    OBJECT_F1: "F1 at 0.5",
    "f1_0.7": "F1 at 0.7",
    "panoptic_quality": "Panoptic quality",
}
OBJECT_COUNTS = {
    "true_objects": "True objects",
    "found_objects": "Found objects",
    "splits": "Splits",
    "merges": "Merges",
}
COUNTS = (*OBJECT_COUNTS, "matched", "false", "missed")


def object_values(score: ObjectScore) -> dict[str, float]:
    rates = {
        f"{name}_{iou}": getattr(one, name) for iou, one in score.by_iou.items() for name in RATES
    }
    counts = ("panoptic_quality", "matched", "false", "missed", "splits", "merges")
    return {
        "true_objects": score.matched + score.missed,
        "found_objects": score.matched + score.false,
        **{name: getattr(score, name) for name in counts},
        **rates,
    }


def with_gaps(drawn: Array, objects: Array) -> Array:
    """Copy `drawn` for display, with a line of 0 where two `objects` touch within a plane."""
    drawn = drawn.copy()
    for axis in (-1, -2):
        ids, out = np.moveaxis(objects, axis, 0), np.moveaxis(drawn, axis, 0)
        out[:-1][(ids[:-1] != ids[1:]) & (ids[:-1] > 0) & (ids[1:] > 0)] = 0
    return drawn


def caveats(labels: Array, name: str) -> list[str]:
    """Warnings for labels that are scored as objects, but look like a mask or like classes."""
    if labels.all():
        return [f"{name} has no 0, so any background in it counts as an object."]
    inside = labels > 0
    if inside.any() and labels[inside].min() == labels.max():
        touching = ndimage.generate_binary_structure(labels.ndim, labels.ndim)
        if ndimage.label(inside, touching)[1] > 1:
            return [
                f"{name} has one id in several pieces, which count as one object. If it is a "
                "mask, give each object an id."
            ]
    return []
