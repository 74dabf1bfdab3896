"""Summary statistics of the table from `Study.run`."""

import numpy as np
import pandas as pd
import scipy  # Loads `stats` on first use, which spares each command and worker its import.

from napari_egsis.evaluation.explanations import pairing_sentence
from napari_egsis.evaluation.methods import METHOD_COLUMN
from napari_egsis.evaluation.objects import OBJECT_COUNTS, OBJECT_F1, OBJECT_RATES, RATES
from napari_egsis.evaluation.study import CLICKS, ONLY_VARIANT, PREFIXES
from napari_egsis.scoring.metrics import METRICS
from napari_egsis.scoring.objects import THRESHOLDS

TITLES = (
    METRICS
    | OBJECT_RATES
    | OBJECT_COUNTS
    | {"seconds": "Time (s)"}
    | {name: f"Clicks to {goal:.2f}" for goal, name in CLICKS.items()}
)


def headline(table: pd.DataFrame) -> str:
    """The name of the column by which cases and variants are ranked."""
    return OBJECT_F1 if OBJECT_F1 in table else "iou"


def has_scores(table: pd.DataFrame) -> bool:
    return headline(table) in table


def titles(table: pd.DataFrame) -> pd.Series:
    """What to call each row's variant. If nothing was varied, that is the name of its method."""
    variants = table["variant"]
    return variants.where(variants != ONLY_VARIANT, table.get(METHOD_COLUMN, variants))


def scored(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have scores, with the baseline and the agreement as further variants."""
    good = table.assign(variant=titles(table))[table["problem"] == ""]
    shown = {name: float for name in TITLES if name in good}
    parts = [good[["case", "variant", *shown]].astype(shown)]
    for title, prefix in PREFIXES.items():
        if f"{prefix}iou" in good:
            columns = {prefix + name: name for name in METRICS}
            part = good[["case", *columns]].dropna().drop_duplicates("case")
            parts.append(part.rename(columns=columns).assign(variant=title))
    return pd.concat(parts, ignore_index=True)


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """Mean ± sample standard deviation over the cases, as text, with a row per variant."""
    groups = scored(table).drop(columns="case").groupby("variant", sort=False)
    means, deviations = groups.mean(), groups.std().fillna(0)
    summary = pd.DataFrame({"Cases": groups.size().astype(str)})
    for name in means:
        is_share = name in METRICS | OBJECT_RATES and name != "hd95"
        digits = 4 if is_share else 3 if name == "seconds" else 2
        summary[TITLES[name]] = [
            "" if np.isnan(mean) else f"{mean:.{digits}f} ± {deviation:.{digits}f}"
            for mean, deviation in zip(means[name], deviations[name], strict=True)
        ]
    return summary


def best_variant(table: pd.DataFrame) -> str:
    return str(table.groupby(titles(table), sort=False)[headline(table)].mean().idxmax())


def by_iou(table: pd.DataFrame) -> pd.DataFrame:
    """The best variant's mean rates for objects, as text, with a column per IoU."""
    rows = table[titles(table) == best_variant(table)]
    cells = {
        f"IoU > {iou}": [f"{rows[f'{name}_{iou}'].mean():.4f}" for name in RATES]
        for iou in THRESHOLDS
    }
    return pd.DataFrame(cells, index=list(RATES.values()))


def paired_differences(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Each variant's mean difference from the best one on shared cases, with a 95% interval."""
    rows, best = scored(table), best_variant(table)
    wide = rows.pivot(index="case", columns="variant", values=metric)
    differences = {
        variant: (wide[variant] - wide[best]).dropna().to_numpy(float)
        for variant in rows["variant"].unique()
        if variant != best
    }
    return pd.DataFrame.from_dict(
        {name: (d.mean(), *_interval(d)) for name, d in differences.items() if len(d)},
        orient="index",
        columns=["mean", "low", "high"],
    )


def _interval(differences: np.ndarray) -> tuple[float, float]:
    if len(differences) < 2:
        return np.nan, np.nan
    found = scipy.stats.bootstrap((differences,), np.mean, method="percentile", batch=500, rng=0)
    return found.confidence_interval.low, found.confidence_interval.high


def pairings(table: pd.DataFrame) -> list[str]:
    """Describe the four most common ways in which result labels were paired with true ones."""
    texts = table.drop_duplicates("case")["pairing"].dropna()
    ways = texts.str.replace(r" \([\d.]+%\)", "", regex=True)
    return [
        f"{pairing_sentence(way)} This holds for {count} case{'s' * (count != 1)}."
        for way, count in ways.value_counts().head(4).items()
    ]


def units(table: pd.DataFrame) -> str:
    """A sentence that names the unit of HD95."""
    found = sorted({unit or "pixels or the spacing's unit" for unit in table["unit"].dropna()})
    mixed = " The cases differ in this, so its mean says little." * (len(found) > 1)
    return f"The unit of HD95: {'; '.join(found)}.{mixed}"


def problems(table: pd.DataFrame) -> list[tuple[str, str]]:
    bad = table.loc[table["problem"] != "", ["case", "problem"]].drop_duplicates()
    return list(bad.itertuples(index=False, name=None))
