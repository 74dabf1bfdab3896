"""Measure any Labels layer, with the image that it fits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_egsis.core.grid import Grid
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, is_small
from napari_egsis.io.source.matching import with_axes_from_labels
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.calibration import geometry_of
from napari_egsis.plugin.layers.notes import holds_objects, notes, source_of
from napari_egsis.plugin.layers.placement import geometry_on
from napari_egsis.plugin.layers.transforms import level_array, level_arrays, level_shapes
from napari_egsis.project.images import Origin, Pixels
from napari_egsis.project.lazy_image import Channels, LazyImage
from napari_egsis.workflows.applying.classes import names_in
from napari_egsis.workflows.exports.measurement import Measurement, Stack, taken_as
from napari_egsis.workflows.exports.predecessors import predecessors_in

_NO_IMAGE = "To measure intensities, choose an image of the same shape under Source."


def of_layer(
    viewer: ViewerModel, labels: Any, images: Sequence[Any], stack: Stack | None, version: Any
) -> Measurement:
    """Measure a Labels layer, with the axes and pixel size of the first image or else its own."""
    layer = images[0] if images else labels
    grid = grid_under(viewer, labels, layer)
    geometry, data = geometry_of(layer, grid.channel_axis), level_array(labels)
    if stack is None or len(grid.space) < 3:
        names = "".join(geometry.axes[a].name for a in grid.space)
        planar = str(notes(labels).get("stack")).endswith("plane")
        stack = "frames" if names == "TYX" else "planes" if planar else "volume"
    paintable = isinstance(data, np.ndarray) and is_small(data.nbytes)
    classes, runs = dict(notes(labels).get("names", {})), notes(labels).get("object_classes", {})
    name, known = f"'{labels.name}'", holds_objects(labels)

    image = LazyImage(
        layer.name, tuple(map(channels_of, images)), tuple(level_shapes(layer)), geometry
    )

    def objects() -> Any:
        if not known:
            refuse_classes(data, name)
        return data.copy() if paintable else data

    return Measurement(
        layer.name,
        taken_as(image, stack, grid),
        grid,
        stack,
        version,
        objects,
        lambda: names_in(runs) | {int(number): name for number, name in classes.items()},
        _on_sizes(geometry_of(labels), geometry_on(layer, grid)) if images else _NO_IMAGE,
        names_first=True,
        predecessors=partial(predecessors_in, notes(labels)),
    )


def grid_under(viewer: ViewerModel, labels: Any, image: Any) -> Grid:
    """The grid that labels cover. An axis that they lack is by default the image's channels."""
    if image is labels:
        names = geometry_of(labels).names
        return ImageAxes(viewer, labels, names.index("C") if "C" in names else None).whole(0)
    axes = ImageAxes.usual(viewer, image)
    shapes = level_shapes(labels)[0], axes.whole(0).shape
    if len({tuple(dropwhile(lambda length: length == 1, shape)) for shape in shapes}) == 1:
        return axes.whole(0)
    if axes.channel_axis is None and image.ndim > labels.ndim:
        axes = replace(
            axes, channel_axis=with_axes_from_labels(_blank(image), _blank(labels)).channel_axis
        )
    return axes.under(labels)


def image_under(viewer: ViewerModel, labels: Any) -> Any:
    """The nearest image below the labels that fits them; of additive layers, the lowest."""
    layers, fitting = viewer.layers, []
    for image in image_layers(viewer):
        with suppress(InputError):
            grid_under(viewer, labels, image)
            fitting.append(image)
    fitting.sort(key=lambda x: (layers.index(labels) - layers.index(x)) % len(layers))
    return next((x for x in fitting if x.blending != "additive"), fitting[-1] if fitting else None)


def alike(viewer: ViewerModel, image: Any) -> list[Any]:
    """The other image layers that may be channels of this one."""
    shapes = level_shapes(image)
    return [x for x in image_layers(viewer) if x is not image and level_shapes(x) == shapes]


def stacks_for(measurement: Measurement) -> list[Stack]:
    """The ways in which a measurement's axes can be interpreted."""
    ways: list[Stack] = ["volume", "planes", "frames"]
    return {3: ways, 4: ways[:2]}.get(len(measurement.grid.space), [])


def _on_sizes(own: Geometry, used: Geometry) -> str:
    ours, theirs = own.uniform(used.unit).spacing[-2:], used.spacing[-2:]
    if not own.calibrated or (
        bool(own.unit) <= bool(used.unit) and np.allclose(ours, theirs, atol=0)
    ):
        return ""
    return (
        f"The layer of the objects has pixels of {own.pixel_size()}, but the table uses the "
        "pixel size of the image."
    )


def _blank(layer: Any) -> Source:
    return Source((np.broadcast_to(False, level_shapes(layer)[0]),), geometry_of(layer))


class _LayerPixels(Pixels):
    """A layer's pixels, which compare equal for as long as it holds the same arrays."""

    def __eq__(self, other: object) -> bool:
        ours, theirs = (list(map(id, getattr(one, "levels", None) or ())) for one in (self, other))
        return ours == theirs


def channels_of(layer: Any) -> Channels:
    levels = level_arrays(layer)
    path = notes(layer).get("file", [source_of(layer).path])[0]
    shapes, origin = tuple(one.shape for one in levels), Origin(Path(path)) if path else None
    pixels = _LayerPixels(shapes, str(levels[0].dtype), levels, origin)
    names = tuple(notes(layer).get("channel_names", ()))
    return Channels(layer.name, pixels, names, layer.rgb)
