"""Score one or more settings on every case of a data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.api import segment
from napari_egsis.batch.recipe import Recipe, noting_failure
from napari_egsis.batch.workers import Row, Workers
from napari_egsis.engine.warmup import needs_of, warm_up
from napari_egsis.errors import InputError
from napari_egsis.io.cases import Case, load_inputs, load_truths
from napari_egsis.io.settings_file import check_names
from napari_egsis.scoring.agreement import agreement
from napari_egsis.scoring.baseline import blind_fill
from napari_egsis.scoring.clicks import GOALS, MAX_CLICKS, count_clicks
from napari_egsis.scoring.metrics import mean_score, metric_values, score
from napari_egsis.scoring.pairing import Mixed
from napari_egsis.settings import Settings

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
    mixed: Mixed = "ignore"
    truth_background: int | None = None
    clicks: bool = False

    def variants(self) -> dict[str, Recipe]:
        """Every combination of the grid's values, by name."""
        check_names(dict(self.grid))
        if np.prod([len(values) for values in self.grid.values()], dtype=float) > MAX_VARIANTS:
            raise InputError(
                f"The grid has more than {MAX_VARIANTS} combinations. Vary fewer values."
            )
        changes = [
            dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())
        ]
        return {
            ", ".join(f"{name}={value}" for name, value in change.items()) or "EGSIS": replace(
                self.recipe, settings=replace(self.recipe.settings, **change)
            )
            for change in changes
        }

    def run(self, workers: Workers, done: Callable[[Row], None]) -> pd.DataFrame:
        """A row per variant and case. A case that failed has a `problem` and no scores."""
        rules = replace(self, cases=())
        jobs = [
            partial(_score_case, case, name, recipe, rules)
            for name, recipe in self.variants().items()
            for case in self.cases
        ]
        table = pd.DataFrame(workers.run(jobs, done))
        problem = table.pop("problem")
        return table.assign(problem=problem)


def _score_case(case: Case, variant: str, recipe: Recipe, study: Study) -> Row:
    row: Row = {"case": case.name, "variant": variant, "problem": ""}
    row |= {name: getattr(recipe.settings, name) for name in study.grid}
    with noting_failure(row):
        inputs = load_inputs(case, recipe.channel_axis)
        if not case.truths:
            raise InputError("It has no truth file.")
        _get_ready(recipe.settings)
        labels, seconds = recipe.timed(inputs)
        truths = load_truths(case, labels.shape)
        rules: dict[str, Any] = {
            "mixed": study.mixed,
            "truth_background": study.truth_background,
            "spacing": recipe.spacing,
        }
        measured: Row = {}
        for prefix, result in (("", labels), (FLOOR, blind_fill(inputs.seeds, recipe.spacing))):
            scores = [score(result, truth, seeds=inputs.seeds, **rules) for truth in truths]
            measured |= metric_values(mean_score(scores), prefix)
            measured.setdefault("pairing", scores[0].pairing)
        if len(truths) > 1:
            measured |= metric_values(
                agreement(labels, truths, seeds=inputs.seeds, **rules).references, CEILING
            )
        if study.clicks:
            for goal, n in count_clicks(
                recipe.segmenter(inputs).segment, truths[0], **rules
            ).items():
                measured |= {CLICKS[goal]: n or MAX_CLICKS, f"reached_{goal:.2f}": n is not None}
        row |= {"seconds": seconds} | measured
    return row


@cache
def _get_ready(settings: Settings) -> None:
    """Compile and load before the clock starts."""
    warm_up(needs_of(settings))
    segment(np.eye(2), [[1, 0], [0, 2]], settings=settings)
