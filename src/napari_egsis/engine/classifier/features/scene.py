"""An image of any size, as it would be at the classifier's pixel size."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import Pyramid, interpolated
from napari_egsis.engine.image.colors import blur

_PLANE_TILE, _VOLUME_TILE = (1, 1024, 1024), (64, 256, 256)


@dataclass(frozen=True, eq=False)
class Scene:
    """The working grid has the classifier's pixel size, and the native grid the image's own."""

    pixels: Any
    """(channel, z, y, x), perhaps lazy."""
    pyramid: Pyramid
    zoom: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Working pixels per native pixel."""
    channels: tuple[int, ...] = (0,)
    """Those of the pixels that the classifier uses. Its own channels count along these."""

    @property
    def native_shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.pixels.shape[1:]))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return Window.whole(self.native_shape).scaled(self.zoom).shape

    @property
    def sampling(self) -> Hashable:
        """All that decides how the pixels are read."""
        return self.pyramid, self.zoom, self.channels

    @property
    def tile(self) -> tuple[int, ...]:
        """Native pixels that can be worked on at once, within the bound on memory."""
        usual = _VOLUME_TILE if self.native_shape[0] > 1 else _PLANE_TILE
        return tuple(
            max(n >> max(math.ceil(math.log2(zoom) - 0.2), 0), 1)
            for n, zoom in zip(usual, self.zoom, strict=True)
        )

    def stored(self, channel: int, native: Window) -> Array:
        """A window of the image's own pixels."""
        return np.asarray(self.pixels[(self.channels[channel], *native.slices)])

    def read(self, channel: int, window: Window) -> Array:
        """A window of the working grid. It is of the image's type unless it is resampled."""
        if self.zoom == (1, 1, 1):
            return self.stored(channel, window)
        widths = np.reciprocal(self.zoom)
        sigmas = 0.4 * np.sqrt(np.maximum(widths**2 - 1, 0))  # Against aliasing.
        native = window.scaled(widths).grown(np.ceil(3 * sigmas + 1), self.native_shape)
        values = np.array(self.stored(channel, native), np.float32, order="C")
        return resampled(blur(values[None], sigmas)[0], native, window, widths)

    def to_native(self, values: Array, window: Window, native: Window) -> Array:
        if self.zoom == (1, 1, 1):
            return values[(..., *native.within(window))]
        return resampled(values, window, native, self.zoom)


def resampled(values: Array, have: Window, want: Window, widths: Any) -> Array:
    """From one grid to another, whose pixels are `widths` times as wide."""
    for axis in (-3, -2, -1):
        centres = np.arange(want.starts[axis], want.stops[axis]) + 0.5
        values = interpolated(values, centres * widths[axis] - 0.5 - have.starts[axis], axis)
    return values
