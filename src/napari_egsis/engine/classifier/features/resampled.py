"""An image of any size, resampled to the classifier's pixel size as it is read."""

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
class ResampledImage:
    """An image on two grids: the native one, and a working one of the classifier's pixel size."""

    pixels: Any
    """The (channel, z, y, x) array, which may be lazy."""
    pyramid: Pyramid
    zoom: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The number of working pixels per native pixel, along each axis."""
    channels: tuple[int, ...] = (0,)
    """The image's channels that the classifier uses. `channel` arguments index this tuple."""

    @property
    def native_shape(self) -> tuple[int, ...]:
        return tuple(map(int, self.pixels.shape[1:]))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return Window.whole(self.native_shape).scaled(self.zoom).shape

    @property
    def sampling(self) -> Hashable:
        """A cache key for how the pixels are read."""
        return self.pyramid, self.zoom, self.channels

    @property
    def tile(self) -> tuple[int, ...]:
        """The shape of a tile in native pixels, which bounds the memory in use."""
        usual = _VOLUME_TILE if self.native_shape[0] > 1 else _PLANE_TILE
        return tuple(
            max(n >> max(math.ceil(math.log2(zoom) - 0.2), 0), 1)
            for n, zoom in zip(usual, self.zoom, strict=True)
        )

    def stored(self, channel: int, native: Window) -> Array:
        """Read a window of the native grid."""
        return np.asarray(self.pixels[(self.channels[channel], *native.slices)])

    def read(self, channel: int, window: Window) -> Array:
        """Read a window of the working grid. Resampled values are float32."""
        if self.zoom == (1, 1, 1):
            return self.stored(channel, window)
        widths = np.reciprocal(self.zoom)
        sigmas = 0.4 * np.sqrt(np.maximum(widths**2 - 1, 0))  # Against aliasing.
        native = window.scaled(widths).grown(np.ceil(3 * sigmas + 1), self.native_shape)
        values = np.array(self.stored(channel, native), np.float32, order="C")
        return resample(blur(values[None], sigmas)[0], native, window, widths)

    def to_native(self, values: Array, window: Window, native: Window) -> Array:
        if self.zoom == (1, 1, 1):
            return values[(..., *native.within(window))]
        return resample(values, window, native, self.zoom)


def resample(values: Array, have: Window, want: Window, widths: Any) -> Array:
    """Interpolate from window `have` to `want`, on a grid with pixels `widths` times as wide."""
    for axis in (-3, -2, -1):
        centres = np.arange(want.starts[axis], want.stops[axis]) + 0.5
        values = interpolated(values, centres * widths[axis] - 0.5 - have.starts[axis], axis)
    return values
