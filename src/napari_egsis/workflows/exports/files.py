"""Tables, outlines and labels as files. Each function returns what to tell the user."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import TIFF, ending_of, write_labels
from napari_egsis.io.outlines.formats import Format
from napari_egsis.io.outlines.outline import Extent, Outline, outlines_of
from napari_egsis.io.source.image import Source
from napari_egsis.io.tables import join_csv, write_csv
from napari_egsis.measuring.columns import PIXEL, unit_name
from napari_egsis.measuring.units import IN_PIXELS, can_convert, shared_unit
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.storage.files import check_not_an_image
from napari_egsis.workflows.applying.classes import KEY, runs_of
from napari_egsis.workflows.caveats import caveats, warning
from napari_egsis.workflows.exports.filters import Filters, passing, titled, unit_in
from napari_egsis.workflows.exports.masks import mask_of
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.project_table import named
from napari_egsis.workflows.exports.repeats import repeats, without

_OUTLINES_PER_STEP = 2000


def save_table(
    path: Path, measurements: Sequence[Measurement], filters: Filters, progress: Progress
) -> str:
    """Write one CSV. Lengths are in the unit of the filters, or else in that of the images."""
    units = [unit_name(one.geometry) for one in measurements]
    unit, passed = next(filter(None, map(unit_in, filters)), shared_unit(units)), []
    means: dict[str, set[str]] = {}
    progress("Measuring", 0.0)
    twice = repeats(measurements)
    with TemporaryDirectory() as folder:
        parts = []
        for number, measurement in enumerate(measurements):
            step = partial(progress, "Measuring", number / len(measurements))
            table = without(measurement.measure(step, unit), twice[number])
            chosen = _passing(measurement, table, filters)
            if can_convert(units[number], unit):
                passed.append(chosen)
                means[measurement.name] = set(table.filter(regex="^intensity_mean"))
                parts.append(Path(folder, f"{number}.csv"))
                write_csv(parts[-1], table[chosen])
        progress("Writing", 1.0)
        join_csv(path, parts)
    said, every = _saved(path, np.concatenate(passed)), set[str]().union(*means.values())
    if unsized := [one.name for one in measurements if one.name not in means]:
        said += (
            f" Left out, since the table is in {unit}s: {named(unsized)}. Give each of these "
            "layers a scale and units, and save again."
        )
    said += f" {IN_PIXELS}" * (unit == PIXEL and len(set(units)) > 1)
    if repeated := [one.name for one, keys in zip(measurements, twice, strict=True) if keys]:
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
    path: Path, kind: Format, measurement: Measurement, filters: Filters, progress: Progress
) -> str:
    check_size("The layer whose outlines are wanted", math.prod(measurement.grid.shape))
    table = measurement.measure(partial(progress, "Measuring", 0.0))
    passed, labels = _passing(measurement, table, filters), np.asarray(measurement.labels())
    if not passed.any():
        raise InputError("No object passes the filters, so there are no outlines to save.")
    if not passed.all():
        labels = labels * mask_of(measurement, table[passed], labels)
    spans = list(map(measurement.span, "TZYX"))
    t, z, y, x = map(measurement.length, "TZYX")
    outlines = outlines_of(
        measurement.arranged(labels).reshape([stop - start for start, stop in spans]),
        measurement.class_names(),
        tuple(start for start, _ in spans),
        tuple(
            measurement.length(n) / measurement.length(n, measurement.grid.level) for n in "TZYX"
        ),
    )

    def counted() -> Iterator[Outline]:
        for number, outline in enumerate(outlines):
            if not number % _OUTLINES_PER_STEP:
                progress("Writing the outlines", min(number / passed.sum(), 1.0))
            yield outline

    file = next((one.pixels.path for one in measurement.image.channels), None)
    name, orientation = file.name if file else measurement.name, measurement.geometry.orientation
    names = sorted(set(measurement.class_names().values()) - {""})
    categories = dict(measurement.categories) or {name: n for n, name in enumerate(names, 1)}
    extent = Extent(name, (t, z, y, x), measurement.length("C"), orientation, categories)
    kind.write(path, counted(), extent)
    said = _saved(path, passed) + " Each has an outline per slice." * ("volume" in table)
    how = "upright" if kind.upright else "as it is stored"
    return said + f" The photograph has an EXIF rotation, and they fit it {how}." * (
        orientation > 1
    )


def _passing(measurement: Measurement, table: pd.DataFrame, filters: Filters) -> Array:
    if table.empty:
        return np.zeros(0, bool)
    shown = titled(table)
    if lacking := [name for name in filters if name not in shown]:
        raise InputError(
            f"'{measurement.name}' has no column '{lacking[0]}' to filter by, so nothing was "
            "saved. Clear the filters, or give all images the same channels and a pixel size."
        )
    return passing(shown, filters)


def _saved(path: Path, passed: Array) -> str:
    count, others = int(passed.sum()), int((~passed).sum())
    said = f"Saved {count:,} object{'s' * (count != 1)} to {path.name}"
    return said + f", without the {others:,} that the filters leave out" * bool(others) + "."


def labels_of(annotation: Annotation, project: Snapshot, *, objects: bool) -> Source:
    """An annotation's objects or pixel classes, with a record of what they are."""
    result, image, grid = annotation.result, LazyImage.of(annotation), annotation.grid
    record: dict[str, Any] = {"role": "kept" if objects else "result", "stack": annotation.stack}
    record |= annotation.image.region_note(grid)
    if objects:
        record[KEY] = runs_of(Measurement.of(annotation, project).class_names())
    else:
        record["settings"] = asdict(result.settings or annotation.settings)
        record |= {"weights": dict(result.weights)} if result.weights else {}
    record |= {"partial": True} if result.partial and (result.has_objects or not objects) else {}
    labels = annotation.objects.labels.read() if objects else annotation.labels()
    return replace(image.labelled(grid, labels), record=record)


def save_labels(path: Path, annotation: Annotation, project: Snapshot, *, objects: bool) -> str:
    """Write the objects or the pixel classes. Return any reason to distrust them."""
    check_not_an_image(path, project)
    if annotation.is_region and annotation.searching.step.shared:
        raise InputError("Only the part in view has a result. Use 'Apply to all' for the whole.")
    write_labels(
        path, labels_of(annotation, project, objects=objects).mapped(partial(widened, path))
    )
    return warning(caveats(annotation, project, objects=objects))


def widened(path: Path, labels: Any) -> Any:
    """A TIFF gets 32 bits or more, as from napari's own writer, so that it reopens as labels."""
    narrow = labels.dtype.itemsize < 4 and ending_of(path) in TIFF
    wide = np.int32 if labels.dtype.kind == "i" else np.uint32
    return labels.astype(wide if narrow else np.result_type(labels.dtype, np.uint8), copy=False)
