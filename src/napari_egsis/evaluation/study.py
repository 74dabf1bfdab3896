"""Score one or more settings on every case of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.api import segment, segment_objects
from napari_egsis.batch.jobs import Row, noting_failure
from napari_egsis.batch.workers import Workers
from napari_egsis.core.arrays import Array
from napari_egsis.engine.pretrained.networks import SAM2
from napari_egsis.engine.pretrained.weights import needed
from napari_egsis.engine.warmup import needs_of, warm_up
from napari_egsis.errors import InputError
from napari_egsis.evaluation.objects import COUNTS, caveats, object_values
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.io.cases import Case, Inputs, load_inputs, load_instances, load_truths
from napari_egsis.io.settings_file import check_names
from napari_egsis.scoring.clicks import GOALS, MAX_CLICKS, count_clicks
from napari_egsis.scoring.metrics import mean_score, metric_values
from napari_egsis.scoring.objects import score_overlaps
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import DEFAULT_RULES
from napari_egsis.scoring.rules import Rules
from napari_egsis.settings import Settings
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import weights_of

FLOOR, CEILING = "floor_", "ceiling_"
"""Prefixes of the columns for the image-blind baseline, and for the references' agreement."""
CLICKS = {goal: f"clicks_{goal:.2f}" for goal in GOALS}
MAX_VARIANTS = 500


@dataclass(frozen=True)
class Study:
    cases: Sequence[Case]
    recipe: Recipe = field(default_factory=Recipe)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that each varied setting takes."""
    rules: Rules = DEFAULT_RULES
    clicks: bool = False

    def __post_init__(self) -> None:
        if self.recipe.objects and (self.clicks or self.rules != DEFAULT_RULES):
            raise InputError(
                "Clicks, mixed pixels, a void label and the truth's background are for scoring "
                "classes. Leave them out to score objects, whose background is 0."
            )

    def variants(self) -> dict[str, Recipe]:
        """Every combination of the grid's values, by name."""
        check_names(dict(self.grid))
        if np.prod([len(values) for values in self.grid.values()], dtype=float) > MAX_VARIANTS:
            raise InputError(
                f"The grid has more than {MAX_VARIANTS} combinations. Vary fewer values."
            )
        variants = {}
        for values in product(*self.grid.values()):
            change = dict(zip(self.grid, values, strict=True))
            title = ", ".join(f"{name}={value}" for name, value in change.items()) or "EGSIS"
            variants[title] = replace(self.recipe, settings=replace(self.recipe.settings, **change))
        return variants

    def run(self, workers: Workers, done: Callable[[Row], None]) -> pd.DataFrame:
        """A row per variant and case. A case that failed has a `problem` and no scores."""
        study = replace(self, cases=())
        jobs = [
            partial(_score_case, case, name, recipe, study)
            for name, recipe in self.variants().items()
            for case in self.cases
        ]
        table = pd.DataFrame(workers.run(jobs, done))
        table = table.astype({name: "Int64" for name in COUNTS if name in table})
        last = {name: table.pop(name) for name in ("assumptions", "problem") if name in table}
        return table.assign(**{"assumptions": ""} | last).fillna({"assumptions": ""})


def _score_case(case: Case, variant: str, recipe: Recipe, study: Study) -> Row:
    row: Row = {"case": case.name, "variant": variant, "problem": ""}
    row |= {name: getattr(recipe.settings, name) for name in study.grid}
    with noting_failure(row):
        inputs = load_inputs(case, recipe.overrides)
        if recipe.objects:
            row |= _score_objects(case, inputs, recipe)
        else:
            row |= _score_classes(case, inputs, recipe, study)
        row |= {f"{w.network.setting}_revision": w.revision() for w in weights_of(recipe)}
    return row


def _score_classes(case: Case, inputs: Inputs, recipe: Recipe, study: Study) -> Row:
    if not case.truths:
        other = " To use its instances, score objects (--objects)." * bool(case.instances)
        raise InputError(f"It has no truth file.{other}")
    _compile_and_load(recipe.settings, objects=False)
    labels, seconds = recipe.timed(inputs)
    card = scorecard_of(case, inputs, recipe, study.rules)
    paired = card.pair(labels)
    row: Row = {"seconds": seconds} | metric_values(mean_score(card.scores(paired)))
    row["pairing"] = paired[0].text
    row |= metric_values(mean_score(card.floors(paired)), FLOOR)
    if len(paired) > 1:
        row |= metric_values(card.ceiling(paired), CEILING)
    if study.clicks:
        row |= _clicks(recipe, inputs, card.truths[0].labels, paired[0].rules)
    row["unit"] = inputs.source.geometry.unit or ""
    return row | {"assumptions": "\n".join(inputs.assumptions)}


def _score_objects(case: Case, inputs: Inputs, recipe: Recipe) -> Row:
    truth = load_instances(case, inputs.source, recipe.overrides.series)
    _compile_and_load(recipe.settings, objects=True)
    objects, seconds = recipe.timed(inputs)
    score = score_overlaps(Overlaps.of(objects, truth, inputs.frames))
    notes = (*inputs.assumptions, *caveats(truth, "The file in instances"))
    return {"seconds": seconds, **object_values(score), "assumptions": "\n".join(notes)}


def scorecard_of(case: Case, inputs: Inputs, recipe: Recipe, rules: Rules) -> Scorecard:
    truths = load_truths(case, inputs.source, recipe.overrides.series)
    return Scorecard(truths, rules, inputs.seeds, inputs.source, inputs.frames)


def _clicks(recipe: Recipe, inputs: Inputs, truth: Array, rules: Rules) -> Row:
    needed = count_clicks(
        recipe.for_new_seeds(inputs),
        truth,
        mixed=rules.mixed,
        truth_background=rules.truth_background,
        void=rules.void,
        spacing=(min(inputs.spacing),) * inputs.frames + inputs.spacing,
        background_click=all(weights.network != SAM2 for weights in weights_of(recipe)),
    )
    row: Row = {}
    for goal, n in needed.items():
        row |= {CLICKS[goal]: n or MAX_CLICKS, f"reached_{goal:.2f}": n is not None}
    return row


@cache
def _compile_and_load(settings: Settings, *, objects: bool) -> None:
    """Compile the kernels and load the weights, so that neither counts in a case's time."""
    warm_up(needs_of(settings))
    for weights in needed(settings, classifier=objects):
        weights.load()
    if objects:
        square = np.pad(np.ones((12, 12), np.uint8), 10)
        segment_objects(square, square + 1, settings=settings)
    else:
        segment(np.eye(2), [[1, 0], [0, 2]], settings=replace(settings, prior="none"))
