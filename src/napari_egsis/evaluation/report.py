"""A study as one self-contained HTML page."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.evaluation import summary
from napari_egsis.evaluation.explanations import CLASS_HELP, OBJECT_HELP, pairing_sentence
from napari_egsis.evaluation.methods import BASELINE, METHOD_HELP
from napari_egsis.evaluation.objects import OBJECT_F1, RATES
from napari_egsis.evaluation.plots import plot_against
from napari_egsis.evaluation.study import Study
from napari_egsis.evaluation.thumbnails import thumbnails
from napari_egsis.io.reports.pages import write_page
from napari_egsis.scoring.metrics import ERROR_COLORS, ERROR_NAMES
from napari_egsis.scoring.objects import OUTCOME_COLORS, OUTCOME_NAMES

_SAMPLE, _WORST = 16, 5
_CLASS_METRICS = ("iou", "boundary_f", "hd95", "band_error")
_OBJECT_METRICS = (OBJECT_F1, "panoptic_quality", "splits", "merges")


def write_report(path: Path, title: str, study: Study, table: pd.DataFrame) -> None:
    """Write the report for the `table` from `study.run`, in which some case must have scores."""
    best, varied = summary.best_variant(table), list(study.grid)
    rows = table[(summary.titles(table) == best) & (table["problem"] == "")]
    sample = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    differences = {
        summary.TITLES[name]: summary.paired_differences(table, name)
        for name in _CLASS_METRICS + _OBJECT_METRICS
        if name in table
    }
    own: dict[str, Any]
    if study.recipe.objects:
        template, names, colors = "objects.html", OUTCOME_NAMES, OUTCOME_COLORS
        explained = [OBJECT_HELP[name] for name in (*RATES, "panoptic_quality")]
        own = {"by_iou": summary.by_iou(table)}
    else:
        template, names, colors = "classes.html", ERROR_NAMES, ERROR_COLORS
        explained = list(CLASS_HELP.values())
        own = {"units": summary.units(table), "baseline": METHOD_HELP[BASELINE]}
    worst = rows.nsmallest(_WORST, summary.headline(table))
    revisions = table.filter(regex="_revision$")
    first, *others = (asdict(recipe.settings) for recipe in study.variants().values())
    fixed = {k: v for k, v in first.items() if k not in varied and all(o[k] == v for o in others)}
    write_page(
        path,
        template,
        **own,
        title=title,
        study=study,
        settings=fixed,
        explained=explained,
        pairing_sentence=pairing_sentence,
        revisions=sorted({one for name in revisions for one in revisions[name].dropna()}),
        summary=summary.summarise(table),
        best=best,
        differences=differences,
        problems=summary.problems(table),
        plots={
            name: plot_against(table, name, [n for n in varied if n != name]) for name in varied
        },
        galleries={
            "The worst cases": _gallery(study, worst),
            f"Cases chosen at random ({len(sample)})": _gallery(study, rows.iloc[np.sort(sample)]),
        },
        error_colors={name: colors[kind] for kind, name in names.items()},
    )


def _gallery(study: Study, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """Add thumbnails to the rows. A study keeps no results, so their cases are segmented again."""
    recipes, cases = study.variants(), {case.name: case for case in study.cases}
    return [
        row | {"pictures": thumbnails(cases[row["case"]], recipes[row["variant"]], study.rules)}
        for row in rows.to_dict("records")
    ]
