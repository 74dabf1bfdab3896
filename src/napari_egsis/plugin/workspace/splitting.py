"""Carry the work over when napari splits its image into a layer per channel."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.transforms import level_array, level_shapes
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.edits.setup import with_channel_images
from napari_egsis.project.storage.references import fingerprint


def follow_split(workspace: Workspace, new: list[Any]) -> None:
    """Move the work to the `new` layers, if they hold exactly the channels of its removed layer."""
    present = workspace.present
    if not present or workspace.images.layer(present.image) or not present.image.pixels.levels:
        return
    grid, pixels = present.grid, present.image.pixels.levels[0]
    rgb = present.image.options["rgb"]
    axis = len(grid.window) if rgb else grid.channel_axis
    if axis is None or (rgb and grid.channel_axis is not None):
        return
    count = min(pixels.shape[axis], grid.samples) if rgb else pixels.shape[axis]
    layers = [layer for layer in image_layers(workspace.viewer) if layer in new][:count]
    if len(layers) < count or not all(
        _same(level_array(layer), pixels[(*[slice(None)] * axis, number)])
        and len(level_shapes(layer)) > grid.level
        for number, layer in enumerate(layers)
    ):
        return
    images = tuple(map(workspace.images.image, layers))
    for image in images:
        image.pixels.origin = present.image.pixels.origin
    window = tuple(span for a, span in enumerate(grid.window) if a != axis)
    split = replace(images[0].whole(grid.level, None), window=window)

    for other in workspace.project.annotations:
        if other.id != present.id and other.images == present.images and other.grid == grid:
            workspace.project.move(with_channel_images(other, images, split))
    workspace.choose("splitting the channels", lambda own: with_channel_images(own, images, split))


def _same(ours: Any, theirs: Any) -> bool:
    return np.shape(ours) == np.shape(theirs) and fingerprint(ours) == fingerprint(theirs)
