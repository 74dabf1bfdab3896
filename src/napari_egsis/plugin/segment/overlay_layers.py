"""Keep the viewer's overlay layers in step with what the worker drew."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import Colormap, DirectLabelColormap
from scipy.stats import rankdata

from napari_egsis.core.grid import Grid
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.colormaps import colormap
from napari_egsis.plugin.layers.notes import LayerData, is_duplicate, noted, notes, role
from napari_egsis.plugin.layers.placement import add_quietly, aligned
from napari_egsis.plugin.layers.transforms import place, with_leading_axis
from napari_egsis.project.classes import Class, completed
from napari_egsis.workflows.overlays import Drawn


def remove_overlays(viewer: ViewerModel) -> None:
    for layer in _overlays(viewer):
        viewer.layers.remove(layer)


def show_overlays(
    axes: ImageAxes, known: Iterable[Class], seeds: Any, drawn: Drawn, part: Grid
) -> None:
    if not drawn:
        remove_overlays(axes.viewer)
        return
    viewer, placed = axes.viewer, aligned(axes.viewer, axes.layer, part)
    classes = {c.id: c for c in completed(known, [label for _, label in drawn if label])}
    wanted = {key: _layer_data(*key, data, classes) for key, data in drawn.items()}
    for layer in _overlays(viewer):
        key = notes(layer)["shows"]
        if key in wanted and layer.ndim == len(part.shape) + (key[0] == "LCU steps"):
            layer.data, options, kind = wanted.pop(key)
            if kind == "vectors":
                layer.edge_color = options["edge_color"]
            place(layer, with_leading_axis(placed) if key[0] == "LCU steps" else placed)
        else:
            viewer.layers.remove(layer)
    for key, (data, options, kind) in wanted.items():
        where = with_leading_axis(placed) if key[0] == "LCU steps" else placed
        options |= where | {"metadata": noted("overlay", shows=key)}
        add_quietly(viewer, Layer.create(data, options, kind), below=seeds)


def _overlays(viewer: ViewerModel) -> list[Any]:
    return [
        x
        for x in viewer.layers
        if role(x) == "overlay" and "shows" in notes(x) and not is_duplicate(x)
    ]


def _layer_data(name: str, label: int, data: Any, classes: dict[int, Class]) -> LayerData:
    shading = {"name": name, "rgb": False, "contrast_limits": (0, 1), "opacity": 0.8}
    if name == "uncertainty":
        return data, shading | {"colormap": _fading("#ff00ff")}, "image"
    if name == "probabilities":
        entry = classes[label]
        look = {"name": f"probability of {entry.name}", "colormap": _fading(entry.color)}
        return data, shading | look, "image"
    if name == "superpixels":
        white = DirectLabelColormap(color_dict={0: "transparent", None: "white"})
        return data, {"name": name, "colormap": white, "opacity": 0.35}, "labels"
    if name == "graph":
        vectors, weights = data
        colors = np.ones((len(weights), 4))
        colors[:, 0], colors[:, 3] = 0.3, (rankdata(weights) / len(weights)) ** 2
        lines = {"name": name, "edge_color": colors, "edge_width": 0.6, "vector_style": "line"}
        return vectors, lines, "vectors"
    by_class = colormap(classes.values(), background=True)
    return data, {"name": name, "colormap": by_class, "opacity": 0.7}, "labels"


def _fading(color: str) -> Colormap:
    return Colormap([f"{color}00", f"{color}ff"], name=f"clear to {color}")
