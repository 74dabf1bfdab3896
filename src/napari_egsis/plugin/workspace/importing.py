"""Copy a layer of the user's into the project, as seeds. The layer itself is only hidden."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Image, Labels, Points, Shapes

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeds import BACKGROUND, read_seeds
from napari_egsis.errors import InputError
from napari_egsis.io.labels import single_channel
from napari_egsis.io.trimaps import seeds_from_trimap
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.layer_data import TRIMAP_OPACITY
from napari_egsis.plugin.layers.notes import role
from napari_egsis.plugin.layers.orientation import check_lined_up
from napari_egsis.plugin.layers.painted_on import check_layer_painted_on
from napari_egsis.plugin.layers.placement import to_level
from napari_egsis.plugin.layers.transforms import (
    level_array,
    level_shapes,
    pixel_sizes,
    unit_factors,
)
from napari_egsis.plugin.layers.views.contents import CLASS, points_of, shapes_of
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.marks import are_trimap_levels
from napari_egsis.project.prompts import Place


def importable(workspace: Workspace, *, trimaps: bool) -> list[Any]:
    """The layers that can be imported, top first. A trimap may have been taken for the image."""
    own = workspace.layers.all() if workspace.layers else []
    kinds = Image | Labels if trimaps else Labels | Points | Shapes
    return [
        layer
        for layer in reversed(workspace.viewer.layers)
        if isinstance(layer, kinds)
        and (layer not in own or (trimaps and role(layer) == "truth"))
        and role(layer) not in ("overlay", "errors", "comparison", "region")
    ]


def import_trimap(workspace: Workspace, layer: Any) -> None:
    try:
        levels = pixels_of(layer)
        seeds = seeds_from_trimap(single_channel(levels) if levels.ndim > layer.ndim else levels)
    except InputError as error:
        raise InputError(f"'{layer.name}' is not a trimap. {error}") from error
    if workspace.axes and workspace.axes.layer is layer:
        _go_to_image_of(workspace, layer)
    _take_strokes(workspace, layer, seeds, box=bool(seeds.max() == BACKGROUND))
    workspace.needed()[2].ensure("seeds").opacity = TRIMAP_OPACITY


def import_seeds(workspace: Workspace, layer: Any) -> None:
    """Import a layer: labels replace the strokes, points the points, and shapes the shapes."""
    if isinstance(layer, Labels):
        _take_strokes(workspace, layer, pixels_of(layer), box=False)
        return
    annotation, axes, _ = workspace.needed()
    grid, image = annotation.grid, axes.layer
    check_lined_up(layer, image)

    def placed(place: Place) -> Place:
        at = to_level(image, grid, layer.data_to_world(place), layer.units)
        at -= np.array(grid.window)[:, 0]
        at[[a for a in (grid.channel_axis,) if a is not None and not np.isnan(at[a])]] = 0
        return tuple(at[~np.isnan(at)][-len(grid.shape) :].tolist())

    if isinstance(layer, Points):
        given = layer.features.get(CLASS, pd.Series([], dtype=int)).dropna()
        if (pd.to_numeric(given, errors="coerce").clip(lower=1).round() != given).any():
            raise InputError(
                f"The feature '{CLASS}' of '{layer.name}' must hold whole numbers: 1 for "
                "background, and 2 and up for objects."
            )
        shapes = level_shapes(image)
        pixel = pixel_sizes(image)[-1] * shapes[0][-1] / shapes[grid.level][-1]
        zoom = float(pixel_sizes(layer)[-1] * unit_factors(layer.units, image.units)[-1] / pixel)
        points = (replace(p, place=placed(p.place), size=p.size * zoom) for p in points_of(layer))
        annotation = replace(annotation, points=tuple(points))
    else:
        loops = (replace(s, corners=tuple(map(placed, s.corners))) for s in shapes_of(layer))
        annotation = replace(annotation, shapes=tuple(loops))
    workspace.change(f"taking seeds from '{layer.name}'", annotation)
    layer.visible = False


def _go_to_image_of(workspace: Workspace, trimap: Any) -> None:
    """Go back to a trimap's image. The trimap was taken for an image, as it was opened last."""
    shape = level_shapes(trimap)[0]
    fitting = [a.id for a in workspace.project.annotations if a.image.shapes[0] == shape]
    entries = [x for x in image_layers(workspace.viewer) if level_shapes(x)[0] == shape]
    others = [x for x in (*fitting, *entries) if x is not trimap and x != workspace.choices.id]
    if not others:
        raise InputError(f"Open the image that '{trimap.name}' belongs to.")
    go_to(workspace, workspace.previous if workspace.previous in others else others[-1])


def pixels_of(layer: Any) -> Array:
    check_size(f"'{layer.name}'", int(np.prod(level_shapes(layer)[0], dtype=float)))
    return np.asarray(level_array(layer))


def _take_strokes(workspace: Workspace, layer: Any, strokes: Array, *, box: bool) -> None:
    if not (axes := workspace.axes):
        raise InputError(f"Open the image that '{layer.name}' belongs to.")
    grid, ids = axes.under(layer), read_seeds(strokes, strokes.shape).ids.tolist()
    check_layer_painted_on(layer, axes)
    if are_trimap_levels(ids):
        raise InputError(f"'{layer.name}' holds a trimap's levels. Use 'From trimap' for it.")
    if not (workspace.present and workspace.present.grid == grid):
        workspace.add(workspace.blank(axes, grid))
    annotation = workspace.needed()[0]
    stored = annotation.strokes.write(grid.joined(strokes))
    annotation = replace(annotation, strokes=stored, strokes_mark_box=box)
    workspace.change(f"taking seeds from '{layer.name}'", annotation)
    layer.visible = False
