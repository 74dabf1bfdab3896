"""What is measured: an annotation's objects, or any Labels layer with the image that it fits."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel

from napari_egsis.batch.predicting.classes import names_in
from napari_egsis.core.grid import Grid
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.errors import InputError
from napari_egsis.io.folders.wells import Place
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.io.source.image import Source, is_small
from napari_egsis.io.source.matching import informed_by
from napari_egsis.plugin.layers.axes import ImageAxes, image_layers
from napari_egsis.plugin.layers.calibration import geometry_from, geometry_of
from napari_egsis.plugin.layers.notes import KEY, holds_objects, notes, source_of
from napari_egsis.plugin.layers.placement import geometry_on
from napari_egsis.plugin.layers.transforms import level_array, level_shapes
from napari_egsis.plugin.objects.caveats import caveats
from napari_egsis.plugin.objects.subject import Channels, Stack, Subject
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.folder import Folder
from napari_egsis.project.images import Origin, Pixels, ProjectImage
from napari_egsis.project.marks import solved_axes

_NO_IMAGE = "For intensities, choose an image of the same shape."


def of_annotation(
    annotation: Annotation,
    further: Sequence[Any],
    teachers: Sequence[Annotation],
    folder: Folder | None,
) -> Subject:
    """`further` are image layers that are measured too, and `teachers` the classifier's."""
    listed = folder.input_of(annotation.image) if folder else None
    image, grid, result = annotation.image, annotation.grid, annotation.result
    options = image.options | {"metadata": {KEY: image.notes}}
    geometry = geometry_from(options, image.shapes[0], grid.channel_axis)
    solved = [geometry.axes[a].name for a in solved_axes(annotation) or grid.space[-2:]]
    planar = annotation.stack.endswith("plane") and "Z" not in solved
    stack: Stack = "planes" if planar else "volume"
    return Subject(
        image.name,
        image.shapes,
        _taken_as(stack, geometry, grid, image.name),
        grid,
        stack,
        _comparable([*map(_of_image, annotation.images), *map(_of_layer, further)]),
        (annotation, result, teachers),
        annotation.all_objects,
        annotation.object_names,
        caveats=partial(caveats, annotation, teachers),
        place=listed.place if listed else Place(),
    )


def of_layer(
    viewer: ViewerModel, labels: Any, images: Sequence[Any], stack: Stack | None, version: Any
) -> Subject:
    """The first image gives the axes and the pixel size. Without any, the labels give them."""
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

    def objects() -> Any:
        if not known:
            refuse_classes(data, name)
        return data.copy() if paintable else data

    return Subject(
        layer.name,
        tuple(level_shapes(layer)),
        _taken_as(stack, geometry, grid, layer.name),
        grid,
        stack,
        tuple(map(_of_layer, images)),
        version,
        objects,
        lambda: names_in(runs) | {int(number): name for number, name in classes.items()},
        _on_sizes(geometry_of(labels), geometry_on(layer, grid)) if images else _NO_IMAGE,
    )


def grid_under(viewer: ViewerModel, labels: Any, image: Any) -> Grid:
    """An axis that the labels lack holds the channels, unless the image says otherwise."""
    if image is labels:
        names = geometry_of(labels).names
        return ImageAxes(viewer, labels, names.index("C") if "C" in names else None).whole(0)
    axes = ImageAxes.usual(viewer, image)
    shapes = level_shapes(labels)[0], axes.whole(0).shape
    if len({tuple(dropwhile(lambda length: length == 1, shape)) for shape in shapes}) == 1:
        return axes.whole(0)
    if axes.channel_axis is None and image.ndim > labels.ndim:
        axes = replace(axes, channel_axis=informed_by(_blank(image), _blank(labels)).channel_axis)
    return axes.under(labels)


def image_under(viewer: ViewerModel, labels: Any) -> Any:
    """The nearest below it that fits. Of layers that add up, that is the lowest."""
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


def stacks_for(subject: Subject) -> list[Stack]:
    """The ways in which its axes can be taken."""
    ways: list[Stack] = ["volume", "planes", "frames"]
    return {3: ways, 4: ways[:2]}.get(len(subject.grid.space), [])


def _taken_as(stack: Stack, geometry: Geometry, grid: Grid, name: str) -> Geometry:
    """A lone third axis is time or depth, as the user says."""
    names = {geometry.axes[a].name for a in grid.space}
    if not names <= set("TZYX"):
        raise InputError(
            f"'{name}' has more axes than time, Z, Y and X. Take one index of the others first."
        )
    old, new = {"volume": ("T", "Z"), "frames": ("Z", "T"), "planes": ("Z", "Z")}[stack]
    if new in names or old not in names:
        return geometry
    swapped = {old: new, new: old}
    return geometry.with_axes(
        axis.renamed(swapped[axis.name], stated=True) if axis.name in swapped else axis
        for axis in geometry.axes
    )


def _on_sizes(own: Geometry, used: Geometry) -> str:
    ours, theirs = own.uniform(used.unit).spacing[-2:], used.spacing[-2:]
    if not own.calibrated or (
        bool(own.unit) <= bool(used.unit) and np.allclose(ours, theirs, atol=0)
    ):
        return ""
    return (
        f"The layer of the objects has pixels of {own.pixel_size()}, but the image's size counts."
    )


def _blank(layer: Any) -> Source:
    return Source((np.broadcast_to(False, level_shapes(layer)[0]),), geometry_of(layer))


def _comparable(channels: list[Channels]) -> tuple[Channels, ...]:
    """From image to image: without the image's own name, or the " [1]" that napari gives a twin."""
    titles = [re.sub(r" \[\d+\]$", "", one.name) for one in channels]
    if len(set(titles)) < len(titles):
        titles = [one.name for one in channels]
    return tuple(
        replace(one, title=title) for one, title in zip(channels, ["", *titles[1:]], strict=True)
    )


def _of_image(image: ProjectImage) -> Channels:
    names = tuple(image.notes.get("channel_names", ()))
    return Channels(image.name, image.pixels, names, image.options.get("rgb", False), image.name)


class _LayerPixels(Pixels):
    """Equal for as long as the layer holds the same arrays."""

    def __eq__(self, other: object) -> bool:
        ours, theirs = (list(map(id, getattr(one, "levels", None) or ())) for one in (self, other))
        return ours == theirs


def _of_layer(layer: Any) -> Channels:
    levels = tuple(level_array(layer, level) for level in range(len(layer.level_shapes)))
    path = notes(layer).get("file", [source_of(layer).path])[0]
    shapes, origin = tuple(one.shape for one in levels), Origin(Path(path)) if path else None
    pixels = _LayerPixels(shapes, str(levels[0].dtype), levels, origin)
    names = tuple(notes(layer).get("channel_names", ()))
    return Channels(layer.name, pixels, names, layer.rgb, layer.name)
