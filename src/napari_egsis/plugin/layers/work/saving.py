"""A work's layers as saved work, and back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.progress import Progress
from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.settings_file import settings_from
from napari_egsis.io.work import SavedLayer, read_work, write_work
from napari_egsis.plugin.layers.calibration import geometry_note
from napari_egsis.plugin.layers.classes import colormap, kept_colormap, usual_class
from napari_egsis.plugin.layers.layer_data import SHAPES_LOOK
from napari_egsis.plugin.layers.notes import LayerData, noted, notes
from napari_egsis.plugin.layers.placement import geometry_on, placement
from napari_egsis.plugin.layers.transforms import level_array, transform_of
from napari_egsis.plugin.layers.work.edits import EditTracker, edit_tracker_of
from napari_egsis.plugin.layers.work.kept_objects import kept_of
from napari_egsis.plugin.layers.work.prompts import CLASS, point_classes
from napari_egsis.plugin.layers.work.result_layer import result_of
from napari_egsis.plugin.layers.work.saved_state import SavedState
from napari_egsis.plugin.layers.work.selection import Selection

_SAVED_NOTES = (
    "classes",
    "settings",
    "stack",
    "channel_axis",
    "box",
    "names",
    "geometry",
    "samples",
    "region",
    "channel_names",
)


def saving_job(selection: Selection, path: Path) -> Callable[[Progress], Path]:
    """Copy the layers now, and give a job that writes them, and the seeds' part of the image."""
    if selection.seeds is None:
        raise InputError("There is nothing to save yet. Paint some seeds first.")
    grid = selection.grid()
    shape = [stop - start for start, stop in grid.window]
    check_size("The work", int(np.prod(shape)))
    index = tuple(slice(*span) for span in grid.window)
    images: list[tuple[dict[str, Any], Any]] = []
    for layer, array in zip(
        (selection.image, *selection.channels), selection.arrays(grid.level), strict=True
    ):
        look = {
            "rgb": layer.rgb,
            "blending": layer.blending,
            "contrast_limits": list(map(float, layer.contrast_limits)),
        }
        look |= (
            {"colormap": layer.colormap.colors[[0, -1]].tolist()} if len(selection.channels) else {}
        )
        options = (
            _options(layer, "channel" if images else "image")
            | look
            | placement(layer, grid, keep_channels=True)
        )
        options["notes"] |= geometry_note(geometry_on(layer, grid), options, shape)
        images.append((options, array))
    layers = []
    for role, layer in (
        ("kept", kept_of(selection, grid)),
        ("result", result_of(selection, grid)),
        ("seeds", selection.seeds),
    ):
        if layer:
            arrays = {"data": np.array(level_array(layer))}
            if tracker := edit_tracker_of(layer):
                arrays["edited"] = tracker.edited(layer.data).astype(np.uint8)
            layers.append(SavedLayer("labels", _options(layer, role), arrays))
    if points := selection.points:
        content = {
            "data": points.data.tolist(),
            "size": points.size.tolist(),
            CLASS: point_classes(points),
        }
        layers.insert(-1, SavedLayer("points", _options(points, "points") | content, {}))
    if shapes := selection.shapes:
        content = {
            "data": [corners.tolist() for corners in shapes.data],
            "shape_type": shapes.shape_type,
        }
        layers.insert(-1, SavedLayer("shapes", _options(shapes, "shapes") | content, {}))

    def job(progress: Progress) -> Path:
        saved = [
            SavedLayer("image", options, {"data": np.asarray(array[index])})
            for options, array in images
        ]
        write_work(path, saved + layers)
        return path

    return job


def work_data(path: Path) -> list[LayerData]:
    layers, work = read_work(path), uuid4().hex
    with reading(path, "saved work"):
        (seeds,) = (layer.options["notes"] for layer in layers if layer.options["role"] == "seeds")
        settings_from(seeds["settings"])
        opened = [_layer_data(layer, work, seeds.get("classes", [])) for layer in layers]
        for layer, (_, options, _) in zip(layers, opened, strict=True):
            if layer.options["role"] == "result":
                options["metadata"] |= SavedState(layers).as_metadata()
        return opened


def _options(layer: Any, role: str) -> dict[str, Any]:
    saved = {name: value for name, value in notes(layer).items() if name in _SAVED_NOTES}
    return {
        "name": layer.name,
        "role": role,
        "notes": saved,
        "opacity": layer.opacity,
    } | transform_of(layer)


def _layer_data(layer: SavedLayer, work: str, classes: list[Any]) -> LayerData:
    options = dict(layer.options)
    role = options.pop("role")
    options["metadata"] = noted(role, work=work, **options.pop("notes"))
    data = layer.arrays["data"] if layer.arrays else options.pop("data")
    if role in ("seeds", "result"):
        options["colormap"] = colormap(classes, background=role == "seeds")
    elif role == "kept":
        options["colormap"] = kept_colormap()
    elif "colormap" in options:
        options["colormap"] = {"colors": options["colormap"], "name": str(options["colormap"])}
    if "edited" in layer.arrays:
        options["metadata"] |= EditTracker(data, layer.arrays["edited"] > 0).as_metadata()
    if role == "points":
        labels, known = options.pop(CLASS), {entry["id"]: entry for entry in classes}
        colors = [known.get(label, usual_class(label))["color"] for label in labels]
        options |= {
            "features": {CLASS: np.array(labels, int)},
            "face_color": colors or "white",
            "size": options["size"] or 10,
        }
        data = np.reshape(data, (-1, len(options["scale"])))
    if role == "shapes":
        options |= SHAPES_LOOK | {
            "ndim": len(options["scale"]),
            "shape_type": options["shape_type"] or "rectangle",
        }
        data = [np.array(corners) for corners in data]
    return data, options, layer.kind
