"""Carry the work over when napari splits its image into a layer per channel."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image

from napari_egsis.plugin.layers.transforms import level_array, level_shapes
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.annotation import Patch
from napari_egsis.project.raster import Raster
from napari_egsis.project.storage.references import fingerprint


def follow_split(workspace: Workspace, new: list[Any]) -> None:
    """Only if the image's layer is gone, and the `new` layers hold exactly its channels."""
    present = workspace.present
    if not present or workspace.images.layer(present.image) or not present.image.pixels.levels:
        return
    grid, pixels = present.grid, present.image.pixels.levels[0]
    rgb = present.image.options["rgb"]
    axis = len(grid.window) if rgb else grid.channel_axis
    if axis is None or (rgb and grid.channel_axis is not None):
        return
    count = min(pixels.shape[axis], grid.samples) if rgb else pixels.shape[axis]
    layers = [layer for layer in new if isinstance(layer, Image)][:count]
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

    def reshaped(raster: Raster) -> Raster:
        return replace(raster, shape=split.shape)

    def moved(place: tuple[Any, ...]) -> tuple[Any, ...]:
        inside = axis - (len(grid.window) - len(place))
        return tuple(at for a, at in enumerate(place) if a != inside)

    def patches(own: tuple[Patch, ...]) -> tuple[Patch, ...]:
        if len(split.shape) == len(grid.shape):
            return own
        return tuple(
            Patch(moved(p.corner), replace(p.labels, shape=moved(p.labels.shape))) for p in own
        )

    result, found = present.result, present.result.objects
    annotation = replace(
        present,
        images=images + present.images[1:],
        grid=split,
        strokes=reshaped(present.strokes),
        edits=reshaped(present.edits),
        objects=reshaped(present.objects),
        rejected=reshaped(present.rejected),
        elsewhere=patches(present.elsewhere),
        objects_elsewhere=patches(present.objects_elsewhere),
        rejected_elsewhere=patches(present.rejected_elsewhere),
        imported=patches(present.imported),
        result=replace(
            result,
            labels=reshaped(result.labels),
            solved={},
            objects=None if found is None else reshaped(found),
            former=reshaped(result.former) if result.former else None,
        ),
        points=tuple(replace(point, place=moved(point.place)) for point in present.points),
        shapes=tuple(replace(s, corners=tuple(map(moved, s.corners))) for s in present.shapes),
    )
    workspace.choose("splitting the channels", lambda _: annotation)


def _same(ours: Any, theirs: Any) -> bool:
    return np.shape(ours) == np.shape(theirs) and fingerprint(ours) == fingerprint(theirs)
