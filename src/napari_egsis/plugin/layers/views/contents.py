"""Each part of an annotation as a layer's content, and back. A part is named by its role."""

from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import check_same_shape
from napari_egsis.io.painted_on import ENTRY
from napari_egsis.plugin.layers.colormaps import colormap, kept_colormap
from napari_egsis.plugin.layers.layer_data import (
    RESULT_OPACITY,
    SEEDS_OPACITY,
    SHAPES_LOOK,
    truth_data,
)
from napari_egsis.plugin.layers.notes import KEY, LayerData, noted
from napari_egsis.plugin.layers.painted_on import PaintedOn
from napari_egsis.plugin.layers.transforms import level_array, without_first_axis
from napari_egsis.project.annotation import FIRST_SET, Annotation, Truth
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.edits.objects import with_objects, without_proofreading
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.prompts import Point, Shape
from napari_egsis.project.view import Look

Classes = tuple[Class, ...]
CLASS = "class"
"""The feature that gives a point or a shape its class. One without it marks the first class."""
NOUNS = {
    "kept": "objects",
    "result": "result",
    "points": "points",
    "shapes": "box",
    "seeds": "seeds",
}
"""The last word of each role's layer name, from the bottom layer up."""
_FIELDS = {"seeds": "strokes", "points": "points", "shapes": "shapes"}
_POINTS_LOOK = {"border_color": "black", "canvas_size_limits": (12, 10_000)}
"""A click must stand out on a result of its own color."""
_OPACITIES = {"kept": RESULT_OPACITY, "result": RESULT_OPACITY, "seeds": SEEDS_OPACITY}


def roles(annotation: Annotation) -> list[str]:
    return [*(f"truth {number}" for number in range(len(annotation.truths))), *NOUNS]


def shown_roles(annotation: Annotation, looks: Collection[str]) -> list[str]:
    """The roles that get a layer: the seeds, those with content, and those that had one before."""
    empty = {"seeds", *looks} & NOUNS.keys()
    return [role for role in roles(annotation) if role in empty or content(annotation, role)]


def content(annotation: Annotation, role: str) -> Any:
    """A value that changes when the layer must, and is false if there is nothing to show."""
    if role == "result":
        return tuple(filter(None, (annotation.result.labels, annotation.edits)))
    if role == "kept":
        return annotation.objects.labels
    return getattr(annotation, _FIELDS[role]) if role in _FIELDS else _truth(annotation, role)


def labels_of(annotation: Annotation, role: str) -> Array:
    if role == "result":
        return annotation.labels()
    if role == "kept":
        objects = annotation.objects.labels.read()
        return objects.astype(np.result_type(objects, np.uint16), copy=False)
    return annotation.strokes.read() if role == "seeds" else content(annotation, role).labels.read()


def layer_data(
    annotation: Annotation, classes: Classes, role: str, placed: dict[str, Any], look: Look | None
) -> LayerData:
    """The layer data of a role. `placed` is the transform of the annotation's grid."""
    if role not in NOUNS:
        truth = content(annotation, role)
        data, options, kind = truth_data(truth.labels.read(), truth.options["name"])
        if truth.notes.get("objects"):
            options.pop("colormap", None)
        options |= {**truth.options, "metadata": {KEY: {**truth.notes, "work": annotation.id}}}
        return data, options | (asdict(look) if look else {}), kind
    noun = (
        NOUNS[role] if annotation.set_name == FIRST_SET else f"{annotation.set_name} {NOUNS[role]}"
    )
    look = look or Look(f"{annotation.image.name} {noun}", _OPACITIES.get(role, 1.0))
    if role == "result" and annotation.result.has_objects:
        look = replace(look, visible=False)  # Its classes would tint the objects.
    options = asdict(look) | {"metadata": noted(role, **notes_for(annotation, classes, role))}
    if role in ("points", "shapes"):
        ndim = prompt_axes(annotation, role)
        data, own = prompt_data(annotation, classes, role)
        own |= {"feature_defaults": {CLASS: OBJECT}} | (_POINTS_LOOK if role == "points" else {})
        return data, options | trailing(placed, ndim) | own | {"ndim": ndim}, role
    colors = kept_colormap() if role == "kept" else class_colors(classes, role)
    return labels_of(annotation, role), options | placed | {"colormap": colors}, "labels"


def class_colors(classes: Classes, role: str) -> Any:
    return colormap(classes, background=role == "seeds")


def notes_for(annotation: Annotation, classes: Classes, role: str) -> dict[str, Any]:
    """The notes of a role's layer, which the writers record and scripts may read."""
    entries: dict[str, Any] = {"work": annotation.id, "stack": annotation.stack}
    result = annotation.result
    if role == "result":
        return entries | {
            "settings": asdict(result.settings or annotation.settings),
            "weights": dict(result.weights),
            "partial": result.partial,
        }
    if role == "kept":
        own = annotation.objects.shown_classes
        known = {one.id: one.name for one in completed(classes, set(own.values()))}
        names = {str(n): known[own[n]] for n in annotation.objects.labels.ids}
        return entries | {
            "names": names,
            "partial": result.partial and annotation.result.has_objects,
        }
    if role != "seeds":
        return entries
    return entries | {
        "classes": list(map(asdict, classes)),
        "settings": asdict(annotation.settings),
        "channel_axis": annotation.grid.channel_axis,
        "box": annotation.strokes_mark_box,
        ENTRY: PaintedOn(LazyImage.of(annotation), annotation.grid),
    }


def prompt_axes(annotation: Annotation, role: str) -> int:
    places = [p.place for p in annotation.points] if role == "points" else []
    places += [shape.corners[0] for shape in annotation.shapes if role == "shapes"]
    return len(places[0] if places else annotation.grid.shape)


def prompt_data(annotation: Annotation, classes: Classes, role: str) -> tuple[Any, dict[str, Any]]:
    if role == "shapes":
        kinds = [shape.kind for shape in annotation.shapes] or "rectangle"
        features = {CLASS: np.array([shape.label for shape in annotation.shapes], int)}
        options = SHAPES_LOOK | {"shape_type": kinds, "features": features}
        return [np.array(shape.corners) for shape in annotation.shapes], options
    labels = [point.label for point in annotation.points]
    colors = {entry.id: entry.color for entry in completed(classes, labels)}
    places = [point.place for point in annotation.points]
    return np.reshape(places, (-1, prompt_axes(annotation, role))), {
        "features": {CLASS: np.array(labels, int)},
        "size": [point.size for point in annotation.points] or 10,
        "face_color": [colors[label] for label in labels] or "white",
    }


def trailing(placed: dict[str, Any], ndim: int) -> dict[str, Any]:
    while len(placed["scale"]) > ndim:
        placed = without_first_axis(placed)
    return placed


def taken_from(annotation: Annotation, role: str, layer: Any, class_id: int) -> Annotation:
    """Copy a layer's content into the annotation. A changed result or object is a hand edit."""
    if role in ("points", "shapes"):
        now = points_of(layer) if role == "points" else shapes_of(layer)
        same = _alike(now, content(annotation, role))
        return annotation if same else _with(annotation, role, now)
    data = np.asarray(level_array(layer))
    truth = None if role in NOUNS else _truth(annotation, role)
    shape = truth.labels.shape if truth else annotation.grid.shape
    check_same_shape(f"the new data of '{layer.name}'", data.shape, "the work", shape)
    if role == "kept":
        return with_objects(annotation, data, class_id)
    if role != "result":
        value = (
            replace(truth, labels=LabelStore.of(data)) if truth else annotation.strokes.write(data)
        )
        return _with(annotation, role, value)
    differs = data != annotation.labels()
    return annotation.edited([(..., differs, data[differs])]) if differs.any() else annotation


def emptied(annotation: Annotation, role: str) -> Annotation:
    if role == "result":
        return annotation.without_result()
    if role == "kept":
        return without_proofreading(annotation)
    if role not in NOUNS:
        return _with(annotation, role, None)
    value = content(annotation, role)
    return _with(
        annotation, role, value.cleared_in_window() if isinstance(value, LabelStore) else ()
    )


def points_of(layer: Any) -> tuple[Point, ...]:
    rows = zip(layer.data.tolist(), layer.size.tolist(), _classes_in(layer), strict=True)
    return tuple(Point(tuple(place), float(size), label) for place, size, label in rows)


def shapes_of(layer: Any) -> tuple[Shape, ...]:
    rows = zip(layer.shape_type, layer.data, _classes_in(layer), strict=True)
    return tuple(
        Shape(kind, tuple(map(tuple, own.tolist())), max(n, OBJECT)) for kind, own, n in rows
    )


def _classes_in(layer: Any) -> list[int]:
    """While a shape is being drawn, napari's features have a row for it, and its data none."""
    column = layer.features.get(CLASS, pd.Series([OBJECT] * len(layer.data)))[: len(layer.data)]
    return [int(n) if n >= 1 else OBJECT for n in pd.to_numeric(column, errors="coerce")]


def _truth(annotation: Annotation, role: str) -> Truth | None:
    return annotation.truths[int(role.split()[1])]


def _with(annotation: Annotation, role: str, value: Any) -> Annotation:
    if role == "seeds" and not value:
        annotation = replace(annotation, strokes_mark_box=False)
    if role in _FIELDS:
        return replace(annotation, **{_FIELDS[role]: value})
    truths = list(annotation.truths)
    truths[int(role.split()[1])] = value
    return replace(annotation, truths=tuple(truths))


def _alike(ours: tuple[Any, ...], theirs: tuple[Any, ...]) -> bool:
    """Whether points or shapes are equal, allowing for napari's rounding of corners to 32 bits."""

    def close(a: Any, b: Any) -> bool:
        if isinstance(a, Point) or a.kind != b.kind or np.shape(a.corners) != np.shape(b.corners):
            return a == b
        return a.label == b.label and np.allclose(a.corners, b.corners, rtol=1e-6, atol=1e-5)

    return len(ours) == len(theirs) and all(map(close, ours, theirs))
