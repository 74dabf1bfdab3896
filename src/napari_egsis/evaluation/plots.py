"""A study's metrics against a varied setting."""

import io
import math
from numbers import Real

import pandas as pd
from matplotlib.figure import Figure

from napari_egsis.evaluation.methods import BASELINE
from napari_egsis.evaluation.study import PREFIXES
from napari_egsis.evaluation.summary import TITLES

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_COLUMNS = 4


def plot_against(table: pd.DataFrame, setting: str, others: list[str]) -> bytes:
    """A PNG with a panel per metric, and a line per combination of the `others` settings."""
    good = table[table["problem"] == ""]
    metrics = [name for name in TITLES if name in good]
    good = good.astype(dict.fromkeys(metrics, float))
    rows = math.ceil(len(metrics) / _COLUMNS)
    figure = Figure((12, 2.6 * rows + 0.6), layout="constrained")
    values = list(good[setting].unique())
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    lines = list(good.groupby(others, sort=False)) if others else [((), good)]
    for place, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(rows, _COLUMNS, place, title=TITLES[metric], xlabel=setting)
        for k, (key, part) in enumerate(lines):
            means = part.groupby(setting, sort=numeric)[metric].agg(["mean", "sem"])
            axes.errorbar(
                means.index if numeric else [_plain(value) for value in means.index],
                means["mean"],
                means["sem"],
                fmt="osD^"[k // len(_COLORS) % 4] + "-" * numeric,
                color=_COLORS[k % len(_COLORS)],
                capsize=3,
                label=", ".join(f"{n}={_plain(v)}" for n, v in zip(others, key, strict=True))
                or "EGSIS",
            )
        for name, prefix in PREFIXES.items():
            if prefix + metric in good:
                style = "--" if name == BASELINE else ":"
                axes.axhline(good[prefix + metric].mean(), color="0.4", linestyle=style, label=name)
        axes.margins(x=0.05 if numeric else 0.4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    out = io.BytesIO()
    figure.savefig(out, format="png", dpi=110, metadata={"Software": None})
    return out.getvalue()


def _plain(value: object) -> str:
    """Escape dollar signs, since Matplotlib reads the text between two as a formula."""
    return str(value).replace("$", r"\$")
