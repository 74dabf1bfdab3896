"""What the Metrics dock shows for classes and for objects. It is computed off the main thread."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.evaluation.explanations import pairing_sentence
from napari_egsis.evaluation.methods import AGREEMENT, BASELINE, METHOD_COLUMN, METHODS
from napari_egsis.evaluation.objects import RATES, caveats, with_gaps
from napari_egsis.evaluation.same_marks import SameMarks
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.evaluation.side_by_side import side_by_side
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.plugin.metrics.kinds import Kind
from napari_egsis.plugin.metrics.naming import Name
from napari_egsis.plugin.metrics.other_methods import Outcomes
from napari_egsis.project.annotation import Annotation
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map, mean_score, metric_values
from napari_egsis.scoring.objects import OUTCOME_COLORS, THRESHOLDS, outcome_map, score_overlaps
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import Paired
from napari_egsis.scoring.rules import AmbiguousLabelsError

COLORS: dict[Kind, dict[int, str]] = {"classes": ERROR_COLORS, "objects": OUTCOME_COLORS}
CONTROLS = {
    "truth_background": "0 in the truth",
    "prediction_background": "0 in the result",
    "void": "ignored label",
}
ON_SCREEN = "Mean"
"""The row of the chosen result. Released CSV files have this name, "Floor" and "Ceiling"."""
_ROWS = {BASELINE: "Floor", AGREEMENT: "Ceiling"}
_OBJECT_COLUMNS = (*RATES, "panoptic_quality", "matched", "false", "missed", "splits", "merges")
TO_OBJECTS = 'set "compare" to objects, under "More".'
_TOO_FEW_MARKS = "To compare the methods, mark both the object and the background, or draw a box."


@dataclass(frozen=True)
class Scores:
    kind: Kind
    table: pd.DataFrame
    """For classes, a row for each method and each class. For objects, a row for each IoU."""
    names: Mapping[str, Name]
    """The heading and the method of each row."""
    pairing: str
    sentences: list[str]
    errors: Array | None
    columns: Mapping[str, object] = field(default_factory=dict)
    """Further columns of the CSV file, which have one value."""
    marks: SameMarks | None = None
    others: tuple[str, ...] = ()
    """The methods that are compared on those marks and are not on screen, finished or not."""

    def as_csv(self, result: str, truth: str) -> pd.DataFrame:
        """The table to export. `result` and `truth` are the names of the layers."""
        table = self.table.reset_index(names="row")
        table["result"], table["truth"], table["pairing"] = result, truth, self.pairing
        table.loc[table["row"].isin(self.others), "result"] = ""
        methods = [self.names[row].full for row in self.table.index]
        return table.assign(**self.columns, **{METHOD_COLUMN: methods})


@dataclass(frozen=True)
class Seeded:
    """The annotation whose marks the methods are compared on, with what is computed already."""

    annotation: Annotation
    aligned: Callable[[Array], Array]
    """Brings labels from the annotation's axes onto those that are scored."""
    known_for: SameMarks | None
    known: Outcomes


@dataclass(frozen=True)
class ClassScoring:
    card: Scorecard
    labels: Array | None
    """The result on screen. Without one, only the methods are compared."""
    name: Callable[[], Name]
    seeded: Seeded | None
    errors: bool
    stated: bool
    """Whether the user or a layer says that the ids are classes."""
    hint: str
    """A sentence on what else could be compared."""

    def __call__(self, _progress: Progress) -> Scores:
        card, marks, outcomes = self._with_marks()
        own = None if self.labels is None else self.name()
        solvable = marks is not None and marks.solvable
        others = tuple(name for name in METHODS if solvable and not (own and own.full == name))
        if own is None and not solvable:
            raise InputError(f"There is no result to score yet. {_TOO_FEW_MARKS}")
        paired = self._pair(card)
        outcomes = {name: outcomes[name] for name in others if name in outcomes}
        results = {name: one for name, one in outcomes.items() if not isinstance(one, str)}
        beside = side_by_side(card, paired, results)
        rows = {_ROWS.get(name, name): one for name, one in beside.items()}
        names = {_ROWS.get(name, name): Name(name, name) for name in beside}
        sentences = ["Classes are compared.", self.hint]
        if own:
            scores = card.scores(paired)
            rows, names[ON_SCREEN] = {ON_SCREEN: mean_score(scores)} | rows, own
            for label, one in scores[0].classes.items():
                rows[row := f"Class {label}"] = one
                names[row] = Name(f"Class {label} on screen", own.full)
            sentences.append(f"The bold row is the result on screen: {own.full}.")
        sentences += [one for one in outcomes.values() if isinstance(one, str)]
        sentences.append(_TOO_FEW_MARKS * (marks is not None and not solvable))
        sentences.append(f"Each score is the mean over {len(paired)} truths." * (len(paired) > 1))
        sentences.append(pairing_sentence(paired[0].text))
        if unit := card.image.geometry.unit:
            sentences.append(f"HD95 is in {SYMBOLS[unit]}.")
        table = pd.DataFrame(map(metric_values, rows.values()), list(rows)).astype(float)
        wrong = _in_layer_shape(card.image, error_map(paired[0])) if self.errors and own else None
        columns = {"unit": unit or "", "truths": len(paired)}
        return Scores(
            "classes", table, names, paired[0].text, sentences, wrong, columns, marks, others
        )

    def _with_marks(self) -> tuple[Scorecard, SameMarks | None, Outcomes]:
        """Count points and boxes as seeds too, and take the outcomes that belong to these marks."""
        if not (seeded := self.seeded):
            return self.card, None, {}
        marks = SameMarks.of(seeded.annotation)
        card = replace(self.card, seeds=seeded.aligned(marks.seeds()), box_class=marks.box_class)
        known = seeded.known.items() if marks == seeded.known_for else ()
        return card, marks, {n: o if isinstance(o, str) else seeded.aligned(o) for n, o in known}

    def _pair(self, card: Scorecard) -> list[Paired]:
        """Decide how the truth is read, by the result on screen or else by the baseline."""
        labels = card.baseline if self.labels is None else self.labels
        assert labels is not None
        try:
            paired = card.pair(labels)
        except InputError as error:
            text = str(error)
            if isinstance(error, AmbiguousLabelsError):
                text = f'{error.question} Say which with "{CONTROLS[error.option]}", under "More".'
            other = f" If each id is an object, {TO_OBJECTS}" * (not self.stated)
            raise InputError(f"{text}{other} {self.hint}".strip()) from error
        if not self.stated and _looks_like_objects(paired[0]):
            raise InputError(
                "The layers have the same regions under other ids. That is wrong for classes, and "
                'right for objects. Say which they are with "compare", under "More".'
            )
        return paired


def object_scores(
    labels: Array,
    truth: Array,
    result: Source,
    _: Progress,
    *,
    method: str,
    errors: bool,
    frames: int,
) -> Scores:
    overlaps = Overlaps.of(labels, truth, frames)
    score = score_overlaps(overlaps)
    rows = {
        f"IoU > {iou}": {name: getattr(one, name) for name in _OBJECT_COLUMNS}
        for iou, one in score.by_iou.items()
    }
    how = "by overlap, whatever their ids"
    if labels.ndim > 2:
        how += ", within each plane" if labels.ndim - frames == 2 else ", in 3D"
    sentences = [
        f"Objects are compared {how}.",
        f"The result has {overlaps.found.count:,}, and the truth has {overlaps.true.count:,}.",
        *caveats(labels, "The result"),
        *caveats(truth, "The truth"),
    ]
    outcomes = _in_layer_shape(result, with_gaps(outcome_map(overlaps), labels)) if errors else None
    table, names = pd.DataFrame.from_dict(rows, orient="index"), {r: Name(r, method) for r in rows}
    return Scores("objects", table, names, f"Matched {how}", sentences, outcomes)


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
