"""What the Metrics dock shows for classes and for objects. It is computed off the main thread."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.objects import RATES, caveats, with_gaps
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.plugin.metrics.kinds import Kind
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map, mean_score, metric_values
from napari_egsis.scoring.objects import OUTCOME_COLORS, THRESHOLDS, outcome_map, score_overlaps
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import Paired
from napari_egsis.scoring.rules import AmbiguousLabelsError

COLORS: dict[Kind, dict[int, str]] = {"classes": ERROR_COLORS, "objects": OUTCOME_COLORS}
_CONTROLS = {"truth_background": "truth's 0", "prediction_background": "result's 0", "void": "void"}
_OBJECT_COLUMNS = (*RATES, "panoptic_quality", "matched", "false", "missed", "splits", "merges")


@dataclass(frozen=True)
class Scores:
    kind: Kind
    table: pd.DataFrame
    """For classes, rows for the mean, floor, ceiling and each class. For objects, one per IoU."""
    pairing: str
    remarks: list[str]
    errors: Array | None
    unit: str | None = None
    """The unit of HD95."""
    hint: str = ""
    """A sentence on what else could be compared."""

    @property
    def text(self) -> str:
        first = f"Comparing {self.kind}. {self.hint}".strip()
        return "\n".join([first, *self.pairing.split("; "), *self.remarks])


def class_scores(
    labels: Array, card: Scorecard, _: Progress, *, errors: bool, stated: bool, hint: str
) -> Scores:
    """Score classes. `stated` is whether the user or a layer says that the ids are classes."""
    try:
        paired = card.pair(labels)
    except InputError as error:
        text = str(error)
        if isinstance(error, AmbiguousLabelsError):
            text = f'{error.question} Say which with "{_CONTROLS[error.option]}", under "More".'
        other = ' If each id is an object, set "compare" to objects.' * (not stated)
        raise InputError(f"{text}{other} {hint}".strip()) from error
    if not stated and _looks_like_objects(paired[0]):
        raise InputError(
            "The layers have the same regions under other ids. That is wrong for classes, and "
            'right for objects. Say which they are with "compare".'
        )
    scores = card.scores(paired)
    rows = {"Mean": scores[0]}
    if floors := card.floors(paired):
        rows["Floor"] = floors[0]
    if len(paired) > 1:
        rows["All references"], rows["Ceiling"] = mean_score(scores), card.ceiling(paired)
    rows |= {f"Class {label}": one for label, one in scores[0].classes.items()}
    table = pd.DataFrame(map(metric_values, rows.values()), list(rows))
    unit = card.image.geometry.unit
    remarks = [f"HD95 is in {SYMBOLS[unit]}"] if unit else []
    wrong = _in_layer_shape(card.image, error_map(paired[0])) if errors else None
    return Scores("classes", table.astype(float), paired[0].text, remarks, wrong, unit, hint)


def object_scores(
    labels: Array, truth: Array, result: Source, _: Progress, *, errors: bool, frames: int
) -> Scores:
    overlaps = Overlaps.of(labels, truth, frames)
    score = score_overlaps(overlaps)
    rows = {
        f"IoU > {iou}": {name: getattr(one, name) for name in _OBJECT_COLUMNS}
        for iou, one in score.by_iou.items()
    }
    how = ["by overlap, whatever their ids"]
    if labels.ndim > 2:
        how.append("within each plane" if labels.ndim - frames == 2 else "in 3D")
    remarks = [
        f"{overlaps.found.count:,} found, {overlaps.true.count:,} true",
        f"At 0.5: {score.matched:,} matched, {score.false:,} false, {score.missed:,} missed",
        f"Splits: {score.splits:,}, merges: {score.merges:,}",
        *caveats(labels, "The result"),
        *caveats(truth, "The truth"),
    ]
    outcomes = _in_layer_shape(result, with_gaps(outcome_map(overlaps), labels)) if errors else None
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Scores("objects", table, f"Matched {', '.join(how)}", remarks, outcomes)


def _looks_like_objects(paired: Paired) -> bool:
    """Whether more regions match by their overlap than by their ids."""
    if len(paired.ids) < 2:
        return False
    ours, theirs = (labels * paired.scored for labels in (paired.prediction, paired.truth))
    present = np.bincount(theirs.ravel(), minlength=len(paired.ids) + 1)[1:] > 0
    by_id = present & (paired.overlaps()[:, -1] > THRESHOLDS[0])
    return bool((Overlaps.of(ours, theirs).iou > THRESHOLDS[0]).sum() > by_id.sum())


def _in_layer_shape(result: Source, labels: Array) -> Array:
    return result.labelled(labels).read().reshape(result.shape)
