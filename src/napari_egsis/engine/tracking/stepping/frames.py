"""A frame as it is searched for objects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.motion import (
    overview,
)
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.outlining import median


@dataclass(frozen=True, eq=False)
class FrameImage:
    pixels: Array
    """The (channel, ...) float32 values, slightly blurred and in units of each channel's noise."""
    spacing: Array

    @classmethod
    def of(cls, channels: Array, spacing: Array) -> Self:
        pixels = np.empty(channels.shape, np.float32)
        for channel, out in zip(channels, pixels, strict=True):
            sample = channel.ravel()[:: channel.size // 2**16 | 1].astype(float)
            sample = sample[np.isfinite(sample)]
            middle = np.median(sample) if len(sample) else 0.0
            values = np.nan_to_num(channel - middle, posinf=0, neginf=0)
            _clip_hot_pixels(values)
            noise = np.median(np.abs(np.diff(values[..., ::8, :]))) if values.shape[-1] > 1 else 0
            values /= max(float(noise), values.std() / 10) or 1.0
            ndimage.gaussian_filter(values, 0.8 / spacing, output=out)
        return cls(pixels, spacing)

    @cached_property
    def overview(self) -> Array:
        """A small copy of the channel with the most contrast."""
        return max(map(overview, self.pixels), key=lambda one: float(one.std()))

    def salience(self, shape: ObjectMask) -> Array:
        """How a shape's colors and their spread differ from its surroundings, or 0 if little."""
        rim = max(shape.thickness / 2, 2.0)
        window = shape.around(rim, self.pixels.shape[1:])
        colors, depth = self.pixels[:, *window.slices], shape.depth(window)
        inside, ring = colors[:, depth > 0], colors[:, (depth < 0) & (depth >= -rim)]
        if not (inside.size and ring.size):
            return np.zeros(2 * len(colors))
        usual = median(ring)
        noise = median(np.abs(ring - usual[:, None]))
        middle = median(inside)
        own = np.append(middle - usual, median(np.abs(inside - middle[:, None])) - noise)
        return np.asarray(own * (np.linalg.norm(own) > np.linalg.norm(noise)))


def _clip_hot_pixels(values: Array) -> None:
    """Clip hot pixels, in place, to twice the range of structures at least two pixels wide."""
    wide = np.minimum(values[..., 1:, :], values[..., :-1, :])
    wide = np.minimum(wide[..., 1:], wide[..., :-1])
    if wide.size and (top := wide.max()) > (bottom := wide.min()):
        np.minimum(values, 2 * top - bottom, out=values)
