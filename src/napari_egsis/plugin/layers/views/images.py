"""A project's images as layers, and the user's image layers as a project's images."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.colormaps import ALL_COLORMAPS
from psygnal import Signal

from napari_egsis.errors import InputError
from napari_egsis.plugin.layers.axes import image_layers
from napari_egsis.plugin.layers.calibration import learn_from_file
from napari_egsis.plugin.layers.notes import KEY, LayerData, notes, source_of
from napari_egsis.plugin.layers.transforms import (
    TRANSFORM,
    level_arrays,
    scale_like,
    transform_of,
)
from napari_egsis.plugin.layers.views.reuse import can_show, is_plain, show_in
from napari_egsis.project.images import Origin, Pixels, ProjectImage
from napari_egsis.project.sizing import GIVEN
from napari_egsis.project.storage.references import load, unload

_NOTES = ("geometry", "samples", "channel_axis", "channel_names", GIVEN)
_BYTES_LEFT = 2**26
"""The memory for the pixels of images that are no longer on screen."""


def image_layer_data(image: ProjectImage, role: str = "image") -> LayerData:
    """An image's layer data. An unreadable image is black, so that its work can still be seen."""
    pixels = image.pixels
    if pixels.levels is None:
        try:
            load(pixels)
        except InputError as error:
            pixels.problem = str(error)
    levels = pixels.levels or pixels.blank()
    options = image.options | {
        "name": image.name,
        "multiscale": len(levels) > 1,
        "metadata": {KEY: image.notes | {"role": role}},
    }
    return list(levels) if len(levels) > 1 else levels[0], options, "image"


class ImageLayers:
    """The layer of each image that has one."""

    found = Signal(ProjectImage)
    """A layer has become an image, which the project may still adjust."""
    coming = Signal(object)
    """An image's layer is about to be shown, perhaps in other units than the last one."""

    def __init__(self, viewer: ViewerModel, has_work: Callable[[ProjectImage], bool]) -> None:
        self._viewer, self._has_work = viewer, has_work
        self._left: list[ProjectImage] = []
        self._layers: dict[ProjectImage, Any] = {}
        self._data: dict[ProjectImage, tuple[Any, ...]] = {}
        """What each layer was last seen to hold, which is black for an image that is missing."""
        self._names: dict[ProjectImage, str] = {}
        """The layers' names, to which napari may have added a number."""
        self._owned: set[ProjectImage] = set()
        """The images whose layers are removed with their work. A user's layer is only hidden."""

    def layer(self, image: ProjectImage) -> Any:
        return self._layers.get(image)

    def known(self, layer: Any) -> ProjectImage | None:
        return next((image for image, own in self._layers.items() if own is layer), None)

    def image(self, layer: Any) -> ProjectImage:
        if image := self.known(layer):
            return image
        learn_from_file(layer)
        image = ProjectImage(layer.name, Pixels.of(level_arrays(layer), _origin(layer)), {}, {})
        self.bind(image, layer, owned=False)
        self.found.emit(image)
        return image

    def bind(self, image: ProjectImage, layer: Any, *, owned: bool) -> None:
        self._layers[image], self._data[image] = layer, level_arrays(layer)
        self._names[image] = layer.name
        if owned:
            self._owned.add(image)
        image.options, image.notes = _options(layer), _noted(layer)

    def bring(self, images: tuple[ProjectImage, ...]) -> None:
        """Add the images' layers to the viewer, and hide any image that would cover them."""
        for number, image in enumerate(images):
            if image not in self._layers:
                layer = Layer.create(*image_layer_data(image, "channel" if number else "image"))
                self.coming.emit(layer)
                self._viewer.layers.append(layer)
                self.bind(image, layer, owned=True)
            elif not number:
                self.coming.emit(self._layers[image])
        uncover(self._viewer, [self._layers[image] for image in images])

    def hand_over(self, old: ProjectImage, new: ProjectImage) -> bool:
        """Show another image in the layer of `old`, if it can. Return whether it does."""
        layer = self._layers.get(old)
        if new in self._layers or old not in self._owned or layer not in self._viewer.layers:
            return False
        if not (is_plain(layer) and can_show(layer, made := Layer.create(*image_layer_data(new)))):
            return False
        self._release(old)
        show_in(layer, made)
        self.bind(new, layer, owned=True)
        self._note_left(old)
        return True

    def put_away(self, image: ProjectImage) -> None:
        if (layer := self._layers.get(image)) is None:
            return
        if image in self._owned:
            self._release(image)
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
            self._note_left(image)
        else:
            layer.visible = False

    def forget(self) -> None:
        """Put away all layers, because the project is being closed."""
        for image in list(self._layers):
            self.put_away(image)
        self._layers, self._data, self._names, self._left = {}, {}, {}, []

    def push(self, *images: ProjectImage) -> None:
        """Give the layers of these images, or of all, the pixel sizes that the images have now."""
        for image in images or self._layers:
            layer = self._layers[image]
            others = {name: value for name, value in notes(layer).items() if name not in _NOTES}
            layer.metadata[KEY] = others | image.notes
            scale_like(layer, image.options)

    def pull(self) -> set[ProjectImage]:
        """Take over what changed in the layers. Return the images that need saving for it.

        A layer that was removed, or given data of another shape, leaves its image as it was.
        """
        changed = set()
        for image, layer in list(self._layers.items()):
            levels, pixels = level_arrays(layer), image.pixels
            if tuple(tuple(level.shape) for level in levels) != pixels.shapes:
                self._release(image)
                continue
            if any(a is not b for a, b in zip(levels, self._data[image], strict=True)):
                self._data[image] = levels
                image.pixels = Pixels.of(
                    levels, pixels.origin if isinstance(levels[0], np.ndarray) else None
                )
                changed.add(image)
            options = _options(layer)
            if any(
                options[name] != image.options.get(name) for name in (*TRANSFORM, "axis_labels")
            ):
                changed.add(image)
            if layer.name != self._names[image]:
                image.name = self._names[image] = layer.name
                changed.add(image)
            image.options, image.notes = options, _noted(layer)
            if layer not in self._viewer.layers:
                self._release(image)
        return changed

    def _note_left(self, image: ProjectImage) -> None:
        """Only the images that were left last keep their pixels in memory."""
        self._left = [one for one in self._left if one is not image and one not in self._layers]
        self._left.append(image)
        while self._left[1:] and sum(one.pixels.nbytes for one in self._left) > _BYTES_LEFT:
            if self._has_work(oldest := self._left.pop(0)):
                unload(oldest.pixels)

    def _release(self, image: ProjectImage) -> None:
        del self._layers[image], self._data[image], self._names[image]
        self._owned.discard(image)


def covering(viewer: ViewerModel, wanted: list[Any]) -> list[Any]:
    """The other image layers that hide the `wanted` ones."""
    images = image_layers(viewer)
    above = images[min((images.index(x) for x in wanted if x in images), default=len(images)) :]
    opaque = (x for x in above if x.visible and x.opacity == 1 and x.blending != "additive")
    return [layer for layer in opaque if layer not in wanted]


def uncover(viewer: ViewerModel, wanted: list[Any]) -> None:
    for layer in covering(viewer, wanted) + [layer for layer in wanted if not layer.visible]:
        layer.visible = layer in wanted


def _origin(layer: Any) -> Origin | None:
    if file := notes(layer).get("file"):
        return Origin.from_plain(file)
    path = source_of(layer).path
    return Origin(Path(path).absolute(), "0") if path else None


def _noted(layer: Any) -> dict[str, Any]:
    return {name: value for name, value in notes(layer).items() if name in _NOTES}


def _options(layer: Any) -> dict[str, Any]:
    options = transform_of(layer) | {
        "rgb": bool(layer.rgb),
        "blending": str(layer.blending),
        "opacity": float(layer.opacity),
        "gamma": float(layer.gamma),
        "axis_labels": list(layer.axis_labels),
    }
    if np.isfinite(layer.contrast_limits).all():
        options["contrast_limits"] = list(map(float, layer.contrast_limits))
    if not layer.rgb:
        name, colors = layer.colormap.name, layer.colormap.colors
        options["colormap"] = (
            name
            if name in ALL_COLORMAPS
            else {
                "name": name,
                "colors": colors.tolist(),
                "controls": layer.colormap.controls.tolist(),
                "interpolation": str(layer.colormap.interpolation),
            }
        )
    return options
