"""The commands with which a user says how a mask of a rotated photograph was drawn."""

from typing import Any

import napari
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Points, Shapes
from napari.utils.notifications import show_error

from napari_egsis.io.source.orientation import ExifTransform
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.notes import KEY, notes
from napari_egsis.plugin.layers.orientation import LINED_UP, orientation_of
from napari_egsis.plugin.layers.transforms import level_shapes


def turn_upright_mask(viewer: napari.Viewer | None = None) -> None:
    """Turn the selected layers from upright to their photograph's stored order."""
    if viewer := viewer or napari.current_viewer():
        _line_up(viewer, upright=True)


def keep_stored_mask(viewer: napari.Viewer | None = None) -> None:
    """Note that the selected layers are in their photograph's stored order."""
    if viewer := viewer or napari.current_viewer():
        _line_up(viewer, upright=False)


def _line_up(viewer: ViewerModel, *, upright: bool) -> None:
    """Each layer is replaced, since its history of strokes would not fit turned pixels."""
    layers = viewer.layers
    kinds = Image | Labels | Points | Shapes
    masks = [x for x in layers.selection if isinstance(x, kinds) and "work" not in notes(x)]
    photographs = [x for x in image_layers(viewer) if x not in masks and orientation_of(x) != 1]
    if not (masks and photographs):
        show_error("Open a photograph with an EXIF rotation, and select only its mask's layer.")
        return
    for mask in masks:
        place = layers.index(mask)
        below = min(
            photographs, key=lambda x: (not x.visible, (place - layers.index(x)) % len(layers))
        )
        data, options, kind = mask.as_layer_data_tuple()
        kept = {name: value for name, value in notes(mask).items() if name != "geometry"}
        options["metadata"] = mask.metadata | {KEY: kept | {LINED_UP: True}}
        made = Layer.create(_turned(mask, below) if upright else data, options, kind)
        layers.remove(mask)
        layers.insert(place, made)


def _turned(mask: Any, photograph: Any) -> Any:
    turn = ExifTransform.upright(orientation_of(photograph))
    if isinstance(mask, Image | Labels):
        return turn.back.pixels(np.asarray(mask.data), (mask.ndim - 2, mask.ndim - 1))
    last = [n - 1 for n in turn.shape(level_shapes(photograph)[0][-2:])]
    if isinstance(mask, Points):
        return turn.back.points(mask.data[:, -2:], last)
    return [turn.back.points(corners[:, -2:], last) for corners in mask.data]
