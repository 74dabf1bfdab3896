"""Show an image's channels together in color.

Each channel gets a layer right above the image's own, which they cover and never change.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image

from napari_egsis.plugin.jobs.controller import Controller, events_of
from napari_egsis.plugin.jobs.runner import Scheduler
from napari_egsis.plugin.layers.axes import ImageAxes
from napari_egsis.plugin.layers.notes import noted, notes
from napari_egsis.plugin.layers.placement import add_quietly, aligned
from napari_egsis.plugin.layers.transforms import TRANSFORM, level_arrays, level_shapes, place
from napari_egsis.plugin.layers.views.channel_looks import usual_colormaps, usual_contrast
from napari_egsis.plugin.layers.views.watch import slice_of
from napari_egsis.plugin.workspace.workspace import Workspace
from napari_egsis.project.lazy_image import sliceable

_SHOWN = 6
"""Further channels start hidden, since many colors add up to white."""
_COVERING, _ADDING = "translucent_no_depth", "additive"


@dataclass
class Channel:
    """How a channel looks. That lasts from one image of a folder to the next."""

    name: str
    colormap: Any
    visible: bool
    gamma: float = 1.0
    contrast: tuple[float, ...] | None = None
    """The limits that the user chose. Without them, each image gets its own."""


class Composite(Controller):
    def __init__(self, workspace: Workspace, scheduler: Scheduler) -> None:
        super().__init__(workspace.viewer, scheduler)
        self._workspace, self.enabled = workspace, True
        self.channels: list[Channel] = []
        """The channels along the channel axis of the image on screen."""
        self.layers: dict[int, Any] = {}
        """The layers by channel. A channel that has never been shown has none."""
        self._known: dict[Any, Channel] = {}
        self._limits: dict[int, tuple[float, ...]] = {}
        """The contrast limits that each layer was given here."""
        self._source: tuple[Any, ...] = ()
        self._image: Any = None
        self._in_sight, self._slice = False, slice_of(self.viewer)
        # It waits for the end of an action, so that the next image can take over the layers.
        self._due, self._redrawn = self._debounced(self.follow), self._debounced(self._redraw)
        workspace.changed.connect(self._due.trigger)
        workspace.images.coming.connect(self._match_units)
        self._due.trigger()

    def enable(self, wanted: bool) -> None:
        self.enabled = wanted
        self.follow()

    def show(self, number: int, visible: bool) -> None:
        self.follow()
        if layer := self.layers.get(number):
            layer.visible = visible and self._in_sight
        self.channels[number].visible = visible
        self.follow()

    def follow(self) -> None:
        self._learn()
        axes = self._workspace.axes
        axes = axes if axes and _has_channels(axes) else None
        image = self._image = axes.layer if axes else None
        source = (image, axes.channel_axis, *map(id, level_arrays(image))) if axes else ()
        other, self._source = source != self._source, source
        if other:
            self.channels = self._channels_of(axes) if axes else []
        point = self.viewer.dims.point
        if axes and self.enabled:
            self._show(axes, other=other)
        else:
            self._remove(*self.layers)
        if self.viewer.layers and len(point) >= (count := self.viewer.dims.ndim):
            # napari's sliders jump when the layers of the last image or size stop counting.
            self.viewer.dims.point = point[-count:]
        dims = self.viewer.dims.events
        self._due.watch(
            [
                *(self.viewer.layers.events.removed, self.viewer.layers.events.reordered),
                *(dims.order, dims.ndisplay),
                *events_of([image], (*TRANSFORM, "visible", "data", "opacity", "blending")),
                *events_of(self.layers.values(), (*TRANSFORM, "visible", "colormap")),
            ]
        )
        self._redrawn.watch(events_of([image], ["set_data"]))
        self._due.due, self._slice = False, slice_of(self.viewer)
        self.changed.emit()

    def close(self) -> None:
        self.halt()
        self._remove(*self.layers)

    def halt(self) -> None:
        self._workspace.changed.disconnect(self._due.trigger)
        self._workspace.images.coming.disconnect(self._match_units)
        super().halt()

    def _match_units(self, image: Any) -> None:
        """napari draws a new layer at once, and warns if ours still have the last image's units."""
        for layer in self.layers.values():
            if (units := (*layer.units[: -image.ndim], *image.units)[-layer.ndim :]) != layer.units:
                layer.units = units

    def _learn(self) -> None:
        """Note what the user did to the layers. Deleting one only hides its channel."""
        layers = self.viewer.layers
        stays = self._image is not None and self._image in layers
        for number, layer in list(self.layers.items()):
            channel = self.channels[number]
            channel.colormap, channel.gamma = layer.colormap, layer.gamma
            if tuple(layer.contrast_limits) != self._limits[number]:
                channel.contrast = tuple(layer.contrast_limits)
            if layer not in layers:
                channel.visible &= not stays
                del self.layers[number]
            elif self._in_sight and (layer.visible or not stays or self._image.visible):
                channel.visible = layer.visible

    def _channels_of(self, axes: ImageAxes) -> list[Channel]:
        count = level_shapes(axes.layer)[0][axes.channel_axis or 0]
        given = notes(axes.layer).get("channel_names", ())
        names = [
            (given[n].strip() if len(given) == count else "") or f"Channel {n + 1}"
            for n in range(count)
        ]
        image, folder = self._workspace.images.known(axes.layer), self._workspace.project.folder
        group = folder.path if folder and image and folder.holds(image) else image and image.name
        return [
            self._known.setdefault(
                (group, np.dtype(axes.layer.dtype), name, names[:n].count(name)),
                Channel(name, colormap, n < _SHOWN),
            )
            for n, (name, colormap) in enumerate(zip(names, usual_colormaps(names), strict=True))
        ]

    def _show(self, axes: ImageAxes, *, other: bool) -> None:
        image, dims, layers = axes.layer, self.viewer.dims, self.viewer.layers
        displayed = [axis - dims.ndim + image.ndim for axis in dims.displayed]
        # A layer that the user has made transparent must not be covered by opaque colors.
        opaque = image.opacity == 1 and image.blending != _ADDING
        self._in_sight = image.visible and opaque and axes.channel_axis not in displayed
        placed = aligned(self.viewer, image, axes.whole(0))
        if other:
            self._remove(*(n for n in self.layers if not self._can_take_over(n, axes)))
        for number, channel in enumerate(self.channels):
            visible = channel.visible and self._in_sight
            if number not in self.layers and visible:
                self._add(number, axes, placed)
            elif layer := self.layers.get(number):
                if other:
                    layer.visible = False  # Or napari would read the plane anew at each change.
                    self._refill(number, axes)
                place(layer, placed)
                if layer.visible != visible:
                    layer.visible = visible
        own = [self.layers[number] for number in sorted(self.layers)]
        if layers[layers.index(image) + 1 :][: len(own)] != own:
            layers.move_multiple(list(map(layers.index, own)), layers.index(image) + 1)
        for rank, layer in enumerate(layer for layer in own if layer.visible):
            if layer.blending != (blending := _ADDING if rank else _COVERING):
                layer.blending = blending

    def _can_take_over(self, number: int, axes: ImageAxes) -> bool:
        """Adding and removing layers is slow, so those of the last image are used again."""
        layer, image = self.layers[number], axes.layer
        wanted = number < len(self.channels) and self.channels[number].visible
        alike = layer.ndim == len(axes.whole(0).shape) and layer.dtype == image.dtype
        return wanted and alike and not (layer.multiscale or image.multiscale)

    def _add(self, number: int, axes: ImageAxes, placed: dict[str, Any]) -> None:
        levels, channel, layers = _levels(axes, number), self.channels[number], self.viewer.layers
        layer = self.layers[number] = Image(
            levels if axes.layer.multiscale else levels[0],
            multiscale=axes.layer.multiscale,
            rgb=False,
            name=channel.name,
            contrast_limits=(0, 1),
            blending=_ADDING,
            metadata=noted("overlay", channel=number),
            **placed,
        )
        self._style(number, levels[-1])
        above = layers.index(axes.layer) + 1 + sum(n < number for n in self.layers)
        add_quietly(self.viewer, layer, below=layers[above] if above < len(layers) else None)

    def _refill(self, number: int, axes: ImageAxes) -> None:
        layer, (level,) = self.layers[number], _levels(axes, number)
        layer.data, layer.name = level, self.channels[number].name
        self._style(number, level)

    def _style(self, number: int, level: Any) -> None:
        layer, channel = self.layers[number], self.channels[number]
        limits, (least, most) = usual_contrast(level)
        low, high = channel.contrast or limits
        layer.contrast_limits_range = min(least, low), max(most, high)
        layer.contrast_limits = low, high
        layer.colormap, layer.gamma = channel.colormap, channel.gamma
        self._limits[number] = tuple(layer.contrast_limits)

    def _remove(self, *numbers: int) -> None:
        for layer in map(self.layers.pop, numbers):
            if layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _redraw(self) -> None:
        """The image was refreshed on the same slice, so its array may have been edited in place."""
        before, self._slice = self._slice, slice_of(self.viewer)
        if before == self._slice and isinstance(getattr(self._image, "data", None), np.ndarray):
            for layer in self.layers.values():
                layer.refresh(extent=False)


def _has_channels(axes: ImageAxes) -> bool:
    layer = axes.layer
    if layer is None or layer not in axes.viewer.layers or layer.rgb:
        return False
    axis = axes.whole(0).channel_axis
    return axis is not None and level_shapes(layer)[0][axis] > 1


def _levels(axes: ImageAxes, number: int) -> list[Any]:
    """One channel of each level, without a copy. As in labels, only a leading axis is dropped."""
    axis = axes.channel_axis
    index = (*[slice(None)] * axis, slice(number, number + 1)) if axis else number
    return [sliceable(level)[index] for level in level_arrays(axes.layer)]
