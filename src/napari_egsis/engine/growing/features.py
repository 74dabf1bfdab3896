"""The features that show cells and the borders between them.

The classifier's features see so far that the background beside a cell looks like the cell. These
see only a few blocks, and count contrast in units of the noise, so that a thin rim still shows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.filters import derivatives
from napari_egsis.engine.classifier.features.normalisation import Normalisation
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.growing.grid import BlockGrid
from napari_egsis.engine.image.colors import blur
from napari_egsis.engine.image.intensity import arcsinh

_CLEAREST = 100
"""The noise counts as at least the contrast over this, so that clean images have a unit too."""
_KNEE = 3
"""Features are linear up to this many times their unit, and logarithmic beyond."""
_SIGMAS = (0.7, 1.4, 2.8)
"""The scales of the derivatives, in blocks."""
_TEXTURES = (3, 9)
"""Texture is half saturated at these multiples of that of the calmest parts of the image."""
_FLOOR = 8
"""The local background is an opening or a closing of this width, in nuclear radii."""


class Features(NamedTuple):
    """One channel's features. `cell` and `border` are (feature, z, y, x)."""

    cell: Array
    """The brightness and the texture."""
    border: Array
    """The slope, the valleys and the ridges at each scale."""
    slope: Array


@dataclass(frozen=True)
class Channel:
    """What the fit measured about a channel that may show the cells."""

    index: int
    """Its place among the channels that the domain uses."""
    has_gaps: bool = True
    """False if the background has one constant value, which then counts as data."""
    calm: tuple[float, ...] = (1.0, 1.0)
    """The slope and the curvature in the calmest parts of the fit's images, over the noise."""


@dataclass(frozen=True, eq=False)
class View:
    """A window of an image, which starts at the corner of a block."""

    image: ClassifierImage
    domain: Domain
    grid: BlockGrid
    window: Window

    def values(self, channel: Channel) -> tuple[Array, tuple[slice, ...]]:
        """A channel's blocks in units of the noise, with a halo, and the slices that drop that."""
        scene, block = self.domain.scene(self.image.pixels, self.image.spacing), self.grid.block
        scene = replace(scene, channels=(scene.channels[channel.index],))
        (own,) = self.image.statistics(scene, [channel.has_gaps])
        halo = np.maximum(self.grid.blocks(1.25 * _FLOOR) + 6, 12) * block
        halo[0] = 8 * block[0]
        wide = self.window.grown(halo, scene.native_shape, block)
        inner = self.window.moved(np.negative(wide.starts))
        zero, contrast = own.background(dark=True), own.contrast or 1.0
        low, high = ((own.quantiles[end] - zero) / contrast for end in (0, -1))
        norm = Normalisation(zero, contrast, low, high, fill=own.fill)
        values = self.grid.means(norm.apply(scene.stored(0, wide)))
        values *= contrast / max(own.quiet, contrast / _CLEAREST)
        return values, Window.of(inner.starts // block, -(-np.array(inner.stops) // block)).slices

    def features(self, channels: tuple[Channel, ...]) -> Iterator[Features]:
        for channel in channels:
            yield features_of(*self.values(channel), channel, self.grid)


def features_of(
    values: Array, inner: tuple[slice, ...], channel: Channel, grid: BlockGrid
) -> Features:
    """The features of the `inner` part of a channel's blocks."""
    smooth, wide = smoothed(values, _SIGMAS[0], grid), smoothed(values, 2, grid)
    size = (1, *(grid.blocks(_FLOOR)[1:] | 1).tolist())
    cell = [smooth]
    for envelope, side in ((ndimage.grey_opening, 1), (ndimage.grey_closing, -1)):
        floor = ndimage.uniform_filter(envelope(wide, size), [n // 2 | 1 for n in size])
        cell.append(side * (smooth - floor))
    cell = [arcsinh(one[inner] / np.float32(_KNEE)) for one in cell]
    scales = [lines(smoothed(values, sigma, grid), grid) for sigma in _SIGMAS]
    slope, valleys, ridges = scales[0]
    for own, calm in zip((slope, valleys + ridges), channel.calm, strict=True):
        squares = np.square(own / np.float32(calm))
        for texture in (squares / (squares + k**2) for k in _TEXTURES):
            cell += [smoothed(texture, sigma, grid)[inner] for sigma in (1, 2)]
    units = 2 * _KNEE * np.array(channel.calm, np.float32)[[0, 1, 1], None, None, None]
    border = [
        arcsinh(own[:, *inner] * (np.float32(sigma / _SIGMAS[0]) / units))
        for own, sigma in zip(scales, _SIGMAS, strict=True)
    ]
    return Features(np.array(cell), np.concatenate(border), slope[inner])


def calm_of(values: Array, grid: BlockGrid) -> tuple[float, ...]:
    """The slope and the curvature that a fifth of the blocks stay below, or those of the noise."""
    slope, valleys, ridges = lines(smoothed(values, _SIGMAS[0], grid), grid)[:, :, ::3, ::3]
    least = 0.1 / np.sqrt(grid.block.prod())
    return tuple(max(float(np.quantile(own, 0.2)), least) for own in (slope, valleys + ridges))


def smoothed(values: Array, sigma: float, grid: BlockGrid) -> Array:
    """A Gaussian blur, with `sigma` in the finest side of a block."""
    return blur(np.ascontiguousarray(values)[None], sigma * grid.steps.min() / grid.steps)[0]


def lines(values: Array, grid: BlockGrid) -> Array:
    """The slope, and the strength of valleys and of ridges, on the first axis."""
    found = np.empty((3, *values.shape), np.float32)
    for z, plane in enumerate(values):
        found[0, z] = derivatives(plane, found[1:, z])[0]
    if len(values) > 1:
        around = np.pad(values, [(1, 1), (0, 0), (0, 0)], "edge")
        ratio = np.float32(grid.steps[1:].min() / grid.steps[0])
        np.hypot(found[0], (around[2:] - around[:-2]) * (ratio / 2), out=found[0])
        curvature = (around[2:] + around[:-2] - 2 * values) * ratio**2
        np.maximum(found[1:], [curvature, -curvature], out=found[1:])
    return found
