"""Write the labels of one image: an instance mask, a class mask, or the result as it is shown."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.formats.endings import TIFF, ending_of, write_labels
from napari_egsis.io.outlines.coco import NO_CLASS
from napari_egsis.io.source.image import Source, lazy
from napari_egsis.io.tables import write_csv
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.workflows.applying.classes import KEY, runs_of
from napari_egsis.workflows.exports.contents import labels_with_kept
from napari_egsis.workflows.exports.measurement import Measurement
from napari_egsis.workflows.exports.predecessors import (
    predecessors_entry,
)
from napari_egsis.workflows.exports.selection import Selection


def write_instance_mask(path: Path, selection: Selection) -> None:
    own = selection.measurement
    if selection.filtered_out or selection.repeats:  # The record names only whole divisions.
        ids = set(selection.table["id"].tolist())
        broken = {m for n, m in own.predecessors().items() if n not in ids or m not in ids}
        left = {n: m for n, m in own.predecessors().items() if m not in broken}
        own = replace(own, predecessors=lambda: left)
    _write(path, selection, objects_of(own, selection.labels))


def write_class_mask(path: Path, selection: Selection) -> None:
    """Write each pixel's COCO category id, in the narrowest type that holds all classes."""
    labels = _class_values(selection)
    record = {"role": "classes", "categories": selection.categories}
    _write(path, selection, _placed(selection.measurement, labels, record), widen=False)


def write_result(path: Path, selection: Selection) -> None:
    """Write the pixel classes with background 1. Without such a result, the objects give them."""
    measurement, own = selection.measurement, selection.measurement.annotation
    if own and (own.result.labels or own.edits):
        _write(path, selection, result_of(own))
    else:
        labels = measurement.labels() if measurement.regions else _class_values(selection) + 1
        _write(path, selection, _placed(measurement, labels, {"role": "result"}))


def write_class_names(path: Path, categories: Mapping[str, int]) -> None:
    """Write the table that says which class each value of a class mask stands for."""
    names = {0: "background"} | {value: name for name, value in categories.items()}
    write_csv(path, pd.DataFrame(sorted(names.items()), columns=["value", "class"]))


def objects_of(measurement: Measurement, labels: Any) -> Source:
    """A measurement's `labels`, with a record of each object's class and mother."""
    record: dict[str, Any] = {"role": "kept", KEY: runs_of(measurement.class_names())}
    record |= predecessors_entry(measurement.predecessors())
    if (own := measurement.annotation) and own.result.partial and own.result.has_objects:
        record["partial"] = True
    return _placed(measurement, labels, record)


def result_of(annotation: Annotation) -> Source:
    """An annotation's pixel classes, with a record of how they were made."""
    result = annotation.result
    record = {"role": "result", "settings": asdict(result.settings or annotation.settings)}
    record |= {"weights": dict(result.weights)} if result.weights else {}
    return _on_grid(
        annotation,
        labels_with_kept(annotation),
        record | {"partial": True} if result.partial else record,
    )


def widened(path: Path, labels: Any) -> Any:
    """A TIFF gets 32 bits or more, as from napari's own writer, so that it reopens as labels."""
    narrow = labels.dtype.itemsize < 4 and ending_of(path) in TIFF
    wide = np.int32 if labels.dtype.kind == "i" else np.uint32
    return labels.astype(wide if narrow else np.result_type(labels.dtype, np.uint8), copy=False)


def _write(path: Path, selection: Selection, labels: Source, *, widen: bool = True) -> None:
    own = selection.measurement.annotation
    if own and own.is_region and own.searching.step.shared:
        raise InputError(
            "Only the part in view has a result. Export the whole project to get all of the image."
        )
    selection.tick()
    write_labels(path, labels.mapped(partial(widened, path)) if widen else labels)


def _placed(measurement: Measurement, labels: Any, record: dict[str, Any]) -> Source:
    """Labels with the axes and the pixel size of their image."""
    if measurement.annotation:
        return _on_grid(measurement.annotation, labels, record)
    image = replace(measurement.image, channels=()).source(measurement.grid)
    return replace(image.labelled(measurement.arranged(labels)), record=record)


def _on_grid(annotation: Annotation, labels: Any, record: dict[str, Any]) -> Source:
    record = record | {"stack": annotation.stack} | annotation.image.region_note(annotation.grid)
    return replace(LazyImage.of(annotation).labelled(annotation.grid, labels), record=record)


def _class_values(selection: Selection) -> Any:
    """The labels with each id replaced by its category. An id without a class joins `NO_CLASS`."""
    names, categories = dict(selection.class_names), selection.categories
    if not (selection.measurement.annotation or selection.measurement.regions):
        names = {number: names.get(number, "") for number in selection.table["id"].tolist()}
    values = {0: 0} | {
        number: categories.setdefault(name or NO_CLASS, max([0, *categories.values()]) + 1)
        for number, name in sorted(names.items())
    }
    dtype = np.min_scalar_type(max([0, *categories.values()]) + BACKGROUND)
    lookup = partial(
        _looked_up, np.array(list(values), np.uint64), np.array([*values.values()], dtype)
    )
    if isinstance(labels := selection.labels, np.ndarray):
        return lookup(labels)
    return lazy(labels).map_blocks(lookup, meta=np.empty(0, dtype))


def _looked_up(ids: Array, values: Array, labels: Array) -> Array:
    found, inside = np.zeros(labels.shape, values.dtype), labels > 0
    found[inside] = values[ids.searchsorted(labels[inside].astype(np.uint64))]
    return found
