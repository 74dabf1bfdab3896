"""Tables and outlines as files. Each measures anew, so that none can be out of date."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.outlines.formats import Format
from napari_egsis.io.outlines.outline import Extent, Outline, outlines_of
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.columns import PIXEL, unit_name
from napari_egsis.measuring.units import IN_PIXELS, can_convert, shared_unit
from napari_egsis.plugin.objects.filters import Filters, passing
from napari_egsis.plugin.objects.gathering import named
from napari_egsis.plugin.objects.listing import titled, unit_in
from napari_egsis.plugin.objects.masks import mask_of
from napari_egsis.plugin.objects.repeats import repeats, without
from napari_egsis.plugin.objects.subject import Subject

_OUTLINES_PER_STEP = 2000


def save_table(
    path: Path, subjects: Sequence[Subject], filters: Filters, progress: Progress
) -> str:
    """Lengths are in the filters' unit, or else the images'. Return what to tell the user."""
    units = [unit_name(one.geometry) for one in subjects]
    unit, passed = next(filter(None, map(unit_in, filters)), shared_unit(units)), []
    means: dict[str, set[str]] = {}
    progress("Measuring", 0.0)
    twice = repeats(subjects)
    with TemporaryDirectory() as folder:
        parts = []
        for number, subject in enumerate(subjects):
            step = partial(progress, "Measuring", number / len(subjects))
            table = without(subject.measure(step, unit), twice[number])
            chosen = _passing(subject, table, filters)
            if can_convert(units[number], unit):
                passed.append(chosen)
                means[subject.name] = set(table.filter(regex="^intensity_mean"))
                parts.append(Path(folder, f"{number}.csv"))
                write_csv(parts[-1], table[chosen])
        progress("Writing", 1.0)
        join_csv(path, parts)
    said, every = _saved(path, np.concatenate(passed)), set[str]().union(*means.values())
    if unsized := [one.name for one in subjects if one.name not in means]:
        said += (
            f" Left out, since the table is in {unit}s: {named(unsized)}. Give each of these "
            "layers a scale and units, and save again."
        )
    said += f" {IN_PIXELS}" * (unit == PIXEL and len(set(units)) > 1)
    if repeated := [one.name for one, keys in zip(subjects, twice, strict=True) if keys]:
        said += (
            f" Objects that the project holds twice count once, so {sum(map(len, twice)):,} of "
            f"{named(repeated)} are left out."
        )
    if lacking := [name for name, own in means.items() if own != every]:
        said += (
            f" The images' channels differ, so some cells are empty for {named(lacking)}. Go to "
            "each to choose its channels, and name those alike."
        )
    return said


def save_outlines(
    path: Path, kind: Format, subject: Subject, filters: Filters, progress: Progress
) -> str:
    check_size("The layer whose outlines are wanted", math.prod(subject.grid.shape))
    table = subject.measure(partial(progress, "Measuring", 0.0))
    passed, labels = _passing(subject, table, filters), np.asarray(subject.labels())
    if not passed.any():
        raise InputError("No object passes the filters, so there are no outlines to save.")
    if not passed.all():
        labels = labels * mask_of(subject, table[passed], labels)
    spans = list(map(subject.span, "TZYX"))
    t, z, y, x = map(subject.length, "TZYX")
    outlines = outlines_of(
        subject.arranged(labels).reshape([stop - start for start, stop in spans]),
        subject.class_names(),
        tuple(start for start, _ in spans),
        tuple(subject.length(n) / subject.length(n, subject.grid.level) for n in "TZYX"),
    )

    def counted() -> Iterator[Outline]:
        for number, outline in enumerate(outlines):
            if not number % _OUTLINES_PER_STEP:
                progress("Writing the outlines", min(number / passed.sum(), 1.0))
            yield outline

    file = subject.channels[0].pixels.path if subject.channels else None
    name, orientation = file.name if file else subject.name, subject.geometry.orientation
    kind.write(path, counted(), Extent(name, (t, z, y, x), subject.length("C"), orientation))
    said = _saved(path, passed) + " Each has an outline per slice." * ("volume" in table)
    how = "upright" if kind.upright else "as it is stored"
    return said + f" The photograph has an EXIF rotation, and they fit it {how}." * (
        orientation > 1
    )


def _passing(subject: Subject, table: pd.DataFrame, filters: Filters) -> Array:
    if table.empty:
        return np.zeros(0, bool)
    shown = titled(table)
    if lacking := [name for name in filters if name not in shown]:
        raise InputError(
            f"'{subject.name}' has no column '{lacking[0]}' to filter by, so nothing was saved. "
            "Clear the filters, or give all images the same channels and a pixel size."
        )
    return passing(shown, filters)


def _saved(path: Path, passed: Array) -> str:
    count, others = int(passed.sum()), int((~passed).sum())
    said = f"Saved {count:,} object{'s' * (count != 1)} to {path.name}"
    return said + f", without the {others:,} that the filters leave out" * bool(others) + "."
