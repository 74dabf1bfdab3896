"""A study as one self-contained HTML page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.evaluation import summary
from napari_egsis.evaluation.pages import write_page
from napari_egsis.evaluation.plots import plot_against
from napari_egsis.evaluation.study import Study, scorecard_of
from napari_egsis.evaluation.thumbnails import thumbnails
from napari_egsis.io.cases import load_inputs
from napari_egsis.scoring.metrics import ERROR_COLORS, ERROR_NAMES, METRICS

_SAMPLE, _WORST = 16, 5
_COMPARED = ("iou", "boundary_f", "hd95", "band_error")


def write_report(path: Path, title: str, study: Study, table: pd.DataFrame) -> None:
    """`table` is what the study's run gave; at least one of its cases has scores."""
    best, varied = summary.best_variant(table), list(study.grid)
    rows = table[(table["variant"] == best) & (table["problem"] == "")]
    sample = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    differences = {METRICS[name]: summary.paired_differences(table, name) for name in _COMPARED}
    write_page(
        path,
        "report.html",
        title=title,
        study=study,
        settings={k: v for k, v in asdict(study.recipe.settings).items() if k not in varied},
        summary=summary.summarise(table),
        best=best,
        differences=differences,
        problems=summary.problems(table),
        units=summary.units(table),
        plots={
            name: plot_against(table, name, [n for n in varied if n != name]) for name in varied
        },
        galleries={
            "The worst cases": _gallery(study, best, rows.nsmallest(_WORST, "iou")),
            f"A random sample of {len(sample)}": _gallery(study, best, rows.iloc[np.sort(sample)]),
        },
        error_colors={name: ERROR_COLORS[kind] for kind, name in ERROR_NAMES.items()},
    )


def _gallery(study: Study, variant: str, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Results are not kept during a run, so these few are computed again."""
    recipe, cases = study.variants()[variant], {case.name: case for case in study.cases}
    entries = []
    for row in rows.to_dict("records"):
        inputs = load_inputs(cases[row["case"]], recipe.overrides)
        card = scorecard_of(cases[row["case"]], inputs, recipe, study.rules)
        paired = card.pair(recipe.apply(inputs))[0]
        entries.append(row | {"pictures": thumbnails(inputs, paired)})
    return entries
