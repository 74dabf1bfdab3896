"""A prediction's results as one page, with the outliers first."""

import math
from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_egsis.batch.jobs import Row, cases_by_line, noting_failure
from napari_egsis.core.arrays import Array
from napari_egsis.core.words import counted
from napari_egsis.io.checksums import checksum_of
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.reports.pages import write_page
from napari_egsis.io.reports.pictures import CLASS_COLORS, result_thumbnail
from napari_egsis.io.source.geometry import SPACE
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.units import SYMBOLS
from napari_egsis.measuring.plots.report import report_plots
from napari_egsis.measuring.summaries import Summaries
from napari_egsis.workflows.applying import classes
from napari_egsis.workflows.applying.output import Output

_SIDE = 360
_OUTLIER = 3.5
"""An outlier is this many robust deviations from the median (Iglewicz and Hoaglin, 1993)."""
_MIN_SPREAD = 0.02
"""The minimum spread of the shares' square roots, so that near-identical images have no outlier."""


@dataclass
class _Entry:
    name: str
    picture: bytes
    shares: Array
    sizes: list[str]
    uncertainty: float
    remark: str
    counts: dict[str, int] | None = None
    """The number of objects, by class name."""
    frames: int = 1
    oddity: str = ""
    warning: str = ""


def write_plate_report(
    path: Path,
    title: str,
    tasks: Sequence[Output],
    rows: Sequence[Row],
    done: Callable[[Row], None],
    summaries: Summaries | None = None,
) -> None:
    """Write the report of a run, given the `rows` that its tasks returned."""
    given = [
        t.relatives.analysis.classes_of(t.relatives.set_name) for t in tasks[:1] if t.relatives
    ]
    known, entries, failed = (
        dict(sorted(ChainMap(*(t.classes for t in tasks), *given).items())),
        [],
        [],
    )
    for task, row in zip(tasks, map(dict, rows), strict=True):
        if "uncounted" in row:
            row.setdefault("problem", row["uncounted"])
        if "problem" not in row:
            with noting_failure(row):
                entries.append(_entry(task.borrowed(), known, row))
        if "problem" in row:
            failed.append((task.name, row["problem"]))
        done(row)
    names, objects = list(known.values()), any(task.objects for task in tasks)
    colors = ["none", *np.resize(CLASS_COLORS[1:], len(names) - 1)]
    write_page(
        path,
        "plate.html",
        title=title,
        assumed=cases_by_line(rows, "assumptions"),
        entries=_ranked(entries, names),
        failed=failed,
        classes=list(
            zip(names, ["none"] * 2 if objects and len(names) == 2 else colors, strict=True)
        ),
        total=sum(sum(e.counts.values()) for e in entries if e.counts) if objects else None,
        fingerprint=fingerprint_of(tasks),
        **_overview(summaries),
    )


def _overview(summaries: Summaries | None) -> dict[str, Any]:
    """The plots and notes at the top of the page, and the anchor of each image's card."""
    names = summaries.images["image"].tolist() if summaries else []
    return {
        "plots": report_plots(summaries) if summaries else [],
        "notes": summaries.notes if summaries else [],
        "anchors": {name: f"image-{n}" for n, name in reversed(list(enumerate(names)))},
    }


def fingerprint_of(tasks: Sequence[Output]) -> str:
    """A checksum of a run's images. The report holds it, to tell one plate from another."""
    return checksum_of(sorted(task.origin["origin"] for task in tasks))


def _ranked(entries: list[_Entry], names: list[str]) -> list[_Entry]:
    if not entries:
        return []
    shares = np.array([entry.shares[1:] for entry in entries])
    counts = np.array([sum((entry.counts or {}).values()) / entry.frames for entry in entries])
    counts *= shares.sum() / (counts.sum() or 1)  # Scale the counts to match the shares.
    values = np.sqrt(np.column_stack([shares, counts, [entry.uncertainty for entry in entries]]))
    words = [*((f"much {n}", f"little {n}") for n in names[1:]), ("many objects", "few objects")]
    words.append(("much uncertainty", ""))
    values -= np.median(values, axis=0)
    values /= np.maximum(1.48 * np.median(np.abs(values), axis=0), _MIN_SPREAD)
    values[:, -1] = values[:, -1].clip(0)
    for entry, own in zip(entries, values, strict=True):
        if abs(own[worst := np.abs(own).argmax()]) > _OUTLIER:
            entry.oddity = f"unusually {words[worst][int(own[worst] < 0)]}"
    order = np.lexsort([-np.abs(values).max(axis=1), [not entry.warning for entry in entries]])
    return [entries[n] for n in order]


def _entry(task: Output, known: dict[int, str], row: Row) -> _Entry:
    corrected = row["outcome"] == "kept"
    result, ids = open_source(task.output, None, "a result").arranged(), np.array(list(known))
    counts, proofread = None, bool(result.record.get("proofread"))
    areas: Any
    if "by class" in row:  # The table's classes and filters are not in the result's record.
        counts, pixels = row["by class"]
        own = [pixels.get(name, 0) for name in list(known.values())[1:]]
        areas = np.array([math.prod(result.shape) - sum(pixels.values()), *own])
    elif task.objects:
        counts, areas = _counts_and_areas(task, known, result, corrected=corrected or proofread)
    elif corrected:
        areas = sum(np.array([np.count_nonzero(b == i) for i in ids]) for b in result.bands())
    else:
        areas = np.array([result.record["areas"].get(str(label), 0) for label in ids])
    uncertainty = 0.0 if corrected else result.record.get("uncertainty")
    step = -(-max(result.shape[-2:]) // _SIDE)
    places = [np.arange(0, n, step) / n for n in result.shape[-2:]]
    shown = _plane(result, places)[..., 0]
    if not task.objects:
        shown = (shown[..., None] == ids).argmax(axis=-1)
    elif (
        len(known) > 2 and "by class" not in row
    ):  # With one class of objects, colors tell neighbours apart.
        shown = _class_numbers(shown, list(known.values())[1:], result)
    frames = result.length("T")
    remark = "As in the project." * ("work" in result.record)
    remark = remark if uncertainty is None else f"Uncertainty {uncertainty:.0%}."
    remark = "Changed since it was written." if corrected else remark
    remark += " Proofread." * proofread
    over_time = f" The mean of {frames} frames." + " The count is of them all." * task.objects
    if "tracks" in row:
        tracks, divisions = counted(row["tracks"], "track"), counted(row["divisions"], "division")
        over_time += f" It has {tracks} and {divisions}."
    return _Entry(
        name=task.name,
        picture=result_thumbnail(_plane(task.open(), places), shown),
        shares=np.divide(areas, math.prod(result.shape)),
        sizes=[_size(area / frames, result) for area in np.asarray(areas)],
        uncertainty=uncertainty or 0.0,
        remark=remark + (over_time if frames > 1 else ""),
        counts=counts,
        frames=frames,
        warning=result.record.get("warning", ""),
    )


def _counts_and_areas(
    task: Output, known: dict[int, str], result: Source, *, corrected: bool
) -> tuple[dict[str, int], Any]:
    """The number of objects by class name, and the number of pixels of each known class."""
    if not corrected:
        runs = result.record[classes.KEY]
        counts = result.record.get("counts") or {
            name: sum(last + 1 - first for first, last in own) for name, own in runs.items()
        }
        return counts, np.array([result.record["areas"].get(str(label), 0) for label in known])
    table = task.table(task.open())
    pixels = table.groupby("class")["pixels"].sum()
    areas = [pixels.get(name, 0) for name in list(known.values())[1:]]
    background = math.prod(result.shape) - pixels.sum()
    return table["class"].value_counts().to_dict(), np.array([background, *areas])


def _class_numbers(objects: Array, names: list[str], result: Source) -> Array:
    """Each object's class number. An unknown class gets the number after the classifier's."""
    ids, places = np.unique(objects, return_inverse=True)
    own = classes.classes_of(ids, result.record, names)
    return (np.array([[*names, name].index(name) + 1 for name in own]) * (ids > 0))[places]


def _plane(source: Source, places: list[Array]) -> Array:
    """Sample the middle plane as (y, x, channel), at `places` from 0 to 1, from a coarse level."""
    source = source.squeezed().ordered("TZYXC")
    levels = [level if "C" in source.names else level[..., None] for level in source.levels]
    level: Any = [levels[0], *(one for one in levels if max(one.shape[-3:-1]) >= _SIDE)][-1]
    plane = level[tuple(n // 2 for n in level.shape[:-3])]
    rows, columns = (
        (at * n + 1e-6).astype(int) for at, n in zip(places, plane.shape, strict=False)
    )
    return np.asarray(plane[rows][:, columns])


def _size(pixels: float, result: Source) -> str:
    geometry, ndim = result.geometry, sum(name in SPACE for name in result.names)
    if not geometry.unit:
        return f"{pixels:,.0f} {'pixels' if ndim == 2 else 'voxels'}"
    size, unit = pixels * math.prod(geometry.spacing), SYMBOLS[geometry.unit] + " ¹²³"[ndim]
    return f"{size:,.0f} {unit}" if size >= 1000 else f"{size:.4g} {unit}"
