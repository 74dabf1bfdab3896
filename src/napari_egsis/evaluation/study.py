"""Score one or more settings on every case of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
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
from napari_egsis.evaluation.methods import (
    AGREEMENT,
    BASELINE,
    METHOD_COLUMN,
    method_name,
    preset_of,
)
from napari_egsis.evaluation.objects import COUNTS, caveats, object_values
from napari_egsis.evaluation.scorecard import Scorecard
from napari_egsis.evaluation.side_by_side import side_by_side
from napari_egsis.io.cases import Case, Inputs, load_inputs, load_instances, load_truths
from napari_egsis.io.settings_file import check_names
from napari_egsis.scoring.clicks import GOALS, MAX_CLICKS, count_clicks
from napari_egsis.scoring.metrics import mean_score, metric_values
from napari_egsis.scoring.objects import score_overlaps
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import DEFAULT_RULES
from napari_egsis.scoring.rules import Rules
from napari_egsis.settings import PRESETS, Settings
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import weights_of

FLOOR, CEILING = "floor_", "ceiling_"
"""Prefixes of the columns for the image-blind baseline, and for the references' agreement."""
PREFIXES = {BASELINE: FLOOR, AGREEMENT: CEILING}
CLICKS = {goal: f"clicks_{goal:.2f}" for goal in GOALS}
MAX_VARIANTS = 500
ONLY_VARIANT = "EGSIS"
"""What the column "variant" has if nothing is varied."""
PRESET = "preset"
"""The name in a grid that varies the preset, and so all the settings at once."""


@dataclass(frozen=True)
class Study:
    cases: Sequence[Case]
    recipe: Recipe = field(default_factory=Recipe)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that each varied setting takes, or `PRESET`."""
    rules: Rules = DEFAULT_RULES
    clicks: bool = False

    def __post_init__(self) -> None:
        if self.recipe.objects and (self.clicks or self.rules != DEFAULT_RULES):
            raise InputError(
                "Clicks, mixed pixels, an ignored label and the truth's background are for scoring "
                "classes. Leave them out to score objects, whose background is 0."
            )

    def variants(self) -> dict[str, Recipe]:
        """Every combination of the grid's values, by name."""
        check_names({name: values for name, values in self.grid.items() if name != PRESET})
        self._check_presets()
        if np.prod([len(values) for values in self.grid.values()], dtype=float) > MAX_VARIANTS:
            raise InputError(
                f"The grid has more than {MAX_VARIANTS} combinations. Vary fewer values."
            )
        variants = {}
        for values in product(*self.grid.values()):
            change = dict(zip(self.grid, values, strict=True))
            title = ", ".join(f"{name}={value}" for name, value in change.items())
            preset = change.pop(PRESET, None)
            settings = replace(PRESETS[preset] if preset else self.recipe.settings, **change)
            title = method_name(settings, classifier=self.recipe.objects) if preset else title
            variants[title or ONLY_VARIANT] = replace(self.recipe, settings=settings)
        return variants

    def _check_presets(self) -> None:
        if unknown := [name for name in self.grid.get(PRESET, ()) if name not in PRESETS]:
            raise InputError(
                f"There is no preset {unknown[0]!r}. The presets are {' and '.join(PRESETS)}."
            )
        if PRESET in self.grid and (self.recipe.settings != Settings() or "method" in self.grid):
            raise InputError(
                "A preset chooses the method and all other settings. To change a setting in each "
                "preset, vary it too, as in --vary superpixels=500."
            )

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
        names = ("assumptions", "problem", METHOD_COLUMN)
        last = {name: table.pop(name) for name in names if name in table}
        return table.assign(**{"assumptions": ""} | last).fillna({"assumptions": ""})


def _score_case(case: Case, variant: str, recipe: Recipe, study: Study) -> Row:
    row: Row = {"case": case.name, "variant": variant, "problem": ""}
    values = asdict(recipe.settings) | {PRESET: preset_of(recipe.settings)}
    row |= {name: values[name] for name in study.grid}
    with noting_failure(row):
        inputs = load_inputs(case, recipe.overrides)
        if recipe.objects:
            row |= _score_objects(case, inputs, recipe)
        else:
            row |= _score_classes(case, inputs, recipe, study)
        row |= {f"{w.network.setting}_revision": w.revision() for w in weights_of(recipe)}
    return row | {METHOD_COLUMN: method_name(recipe.settings, classifier=recipe.objects)}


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
    for name, score in side_by_side(card, paired, {}).items():
        row |= metric_values(score, PREFIXES[name])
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
