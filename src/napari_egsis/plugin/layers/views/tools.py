"""A tool is a layer of the annotation in one of napari's modes, so the two cannot disagree."""

from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_egsis.engine.seeds import OBJECT
from napari_egsis.plugin.layers.views.annotation import AnnotationLayers, usual_brush
from napari_egsis.plugin.layers.views.contents import CLASS
from napari_egsis.project.classes import completed
from napari_egsis.project.view import Tool

_MODES: dict[Tool, tuple[str, str]] = {
    "brush": ("seeds", "paint"),
    "eraser": ("seeds", "erase"),
    "points": ("points", "add"),
    "box": ("shapes", "add_rectangle"),
    "lasso": ("shapes", "add_polygon_lasso"),
}


def tool_in_hand(viewer: ViewerModel, layers: AnnotationLayers) -> Tool | None:
    active = viewer.layers.selection.active
    return next(
        (
            tool
            for tool, (role, mode) in _MODES.items()
            if active is not None and active is layers.get(role) and active.mode == mode
        ),
        None,
    )


def take_tool(
    viewer: ViewerModel, layers: AnnotationLayers, tool: Tool, label: int, size: int | None = None
) -> None:
    seeds, (role, mode) = layers.ensure("seeds"), _MODES[tool]
    make_room(seeds, label)
    for name, value in (
        ("selected_label", label),
        ("brush_size", size or usual_brush(layers.shown)),
    ):
        if getattr(seeds, name) != value:  # Each event would bring the dock back here.
            setattr(seeds, name, value)
    layer = layers.ensure(role)
    if not layer.visible:
        layer.visible = True
    if viewer.layers.selection.active is not layer:
        viewer.layers.selection.active = layer
    if role != "seeds":
        layer.selected_data = set()  # Or the last point or shape would change too.
        own = max(label, OBJECT) if role == "shapes" else label
        layer.feature_defaults = layer.feature_defaults.assign(**{CLASS: own})
    if role == "points":
        colors = {entry.id: entry.color for entry in completed(layers.classes, [label])}
        layer.current_face_color, layer.current_size = colors[label], seeds.brush_size
    layer.mode = mode


def make_room(layer: Any, label: int) -> None:
    """Widen a Labels layer's type, in which a larger label would wrap silently."""
    if label > np.iinfo(layer.data.dtype).max:
        layer.data = np.asarray(layer.data).astype(np.min_scalar_type(max(label, 256)))
