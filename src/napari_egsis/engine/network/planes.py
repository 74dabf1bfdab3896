"""Show an image to the network plane by plane, at the scale of its objects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import interpolated
from napari_egsis.engine.image.colors import blur
from napari_egsis.engine.image.intensity import arcsinh
from napari_egsis.engine.network.unet import NEWEST, STRIDE

RADIUS = 6.0
"""Images are resampled so that the painted objects have this radius, in the network's pixels."""
BRIGHTNESS, ODDS, MARKS, LENGTH, DETAIL, SHARED_PLANES = range(6)
"""The input planes of every network. A trained one adds a level and a detail for each channel."""
_MOST_ZOOM = 2.0
_SIDE_VIEWS = 1.5
"""A volume is also run from the side if an object's radius spans this many slices."""


@dataclass(frozen=True, eq=False)
class NetworkInputs:
    """The network's inputs for a window of the native grid."""

    window: Window
    brightness: Array
    radii: Array
    """The objects' radius in pixels, along z, y and x."""
    length: float
    larger: tuple[float, ...] = ()
    """The further sizes of the objects, as multiples of `radii`."""
    generation: int = NEWEST
    """Which of the built-in weights to use."""
    odds: Array | None = None
    """The classifier's log-odds of any object. A trained network does without them."""
    marks: Array | None = None
    """The marks: 1 on the background's strokes, and more on those of objects."""
    channels: tuple[Array, ...] = ()
    """The normalised channels, for a network that was trained on several."""
    unscanned: Array | None = None
    """Where the image shows nothing, so that the result is background."""
    profiles: tuple[Array, ...] = ()
    """The whole image's sums along all axes but z, y or x, which place the network's grid."""
    profile_zoom: tuple[float, ...] = (1.0, 1.0, 1.0)
    """The profiles' entries per pixel."""

    def offset(self, axis: int, zoom: float) -> float:
        """By how many pixels the network's grid starts before the image.

        The network's answer depends a little on where its grid falls. So the grid follows the phase
        of the image at the grid's own period, and a shifted image gives the same objects. With
        the first generation of weights, it starts at the image's corner.
        """
        if not self.profiles or self.generation == 1:
            return 0.0
        profile, period = self.profiles[axis], STRIDE / zoom
        turns = (np.arange(len(profile)) + 0.5) / self.profile_zoom[axis] / period
        phase = np.angle(profile @ np.exp(-2j * np.pi * turns))
        return float(phase / (2 * np.pi) % 1 * period)

    @property
    def views(self) -> list[tuple[int, int]]:
        """The axes of the planes on which the network runs."""
        return [(1, 2), (0, 2), (0, 1)] if self.radii[0] >= _SIDE_VIEWS else [(1, 2)]

    def planes(self) -> Iterator["Plane"]:
        for axes in self.views:
            for number in range(self.window.shape[3 - sum(axes)]):
                yield Plane.of(self, axes, number)


@dataclass(frozen=True, eq=False)
class Plane:
    """A plane of a window, and its place on the network's grid.

    That grid is fixed to the image, so that tiles agree.
    """

    index: tuple[slice | int, ...]
    """Selects the plane from a (z, y, x) array of the window."""
    shape: tuple[int, ...]
    grid_shape: tuple[int, ...]
    zooms: Array
    origin: Array
    """The place of the plane's corner on the grid."""

    @classmethod
    def of(cls, inputs: NetworkInputs, axes: tuple[int, int], number: int) -> Self:
        window, chosen = inputs.window, list(axes)
        zooms = RADIUS / inputs.radii[chosen] * min(_MOST_ZOOM * inputs.radii.max() / RADIUS, 1)
        native = Window.of(np.take(window.starts, chosen), np.take(window.stops, chosen))
        origin = np.add(native.starts, list(map(inputs.offset, axes, zooms))) * zooms
        covered = Window.of(np.floor(origin), np.ceil(origin + native.shape * zooms))
        grid = covered.grown(0, [2**62] * 2, STRIDE)
        return cls(
            plane_at(3 - sum(axes), number), native.shape, grid.shape, zooms, origin - grid.starts
        )

    @property
    def inside(self) -> tuple[slice, ...]:
        """Selects the part of the grid that the plane covers."""
        stops = self.origin + self.shape * self.zooms
        return Window.of(np.floor(self.origin), np.ceil(stops)).slices

    def inputs(self, inputs: NetworkInputs) -> Array:
        """The (plane, row, column) values that the network takes."""
        images = [one[self.index] for one in (inputs.brightness, *inputs.channels)]
        planes = np.zeros((SHARED_PLANES + 2 * len(inputs.channels), *self.grid_shape), np.float32)
        levels, details = image_planes(len(planes))
        values = self.to_grid(np.stack(images, dtype=np.float32))
        shading = blur(values[:, None], np.array([0, RADIUS, RADIUS]))[:, 0]
        planes[levels] = arcsinh(4 * values) / 2
        planes[details] = arcsinh(8 * (values - shading)) / 2
        if inputs.odds is not None:
            odds = inputs.odds[self.index].clip(-12, 12).astype(np.float32, order="C", copy=False)
            planes[ODDS] = squashed(self.to_grid(odds[None])[0])
        planes[LENGTH] = np.log2(np.clip(inputs.length / 3, 1, 4)) / 2
        if inputs.marks is not None:
            marks = inputs.marks[self.index]
            for sign, painted in ((-1, marks == 1), (1, marks > 1)):
                pixels = np.column_stack(np.divmod(np.flatnonzero(painted), painted.shape[1]))
                cells = ((pixels + 0.5) * self.zooms + self.origin).astype(np.intp)
                planes[MARKS][*cells.T] = sign
        return planes

    def to_grid(self, values: Array) -> Array:
        """Resample (channel, row, column) floats of the plane to the network's grid."""
        sigmas = 0.4 * np.sqrt(np.maximum(self.zooms**-2 - 1, 0))  # Against aliasing.
        values = blur(np.ascontiguousarray(values)[:, None], np.array([0, *sigmas]))[:, 0]
        for axis in (-2, -1):
            centres = np.arange(self.grid_shape[axis]) + 0.5 - self.origin[axis]
            values = interpolated(values, centres / self.zooms[axis] - 0.5, axis)
        return values

    def to_native(self, values: Array) -> Array:
        for axis in (-1, -2):
            centres = (np.arange(self.shape[axis]) + 0.5) * self.zooms[axis]
            values = interpolated(values, centres + self.origin[axis] - 0.5, axis)
        return values


def plane_count(channels: int) -> int:
    """How many input planes a trained network has. A single channel is the brightness itself."""
    return SHARED_PLANES + 2 * channels * (channels > 1)


def image_planes(count: int) -> tuple[list[int], list[int]]:
    """Which of `count` input planes hold the image's levels, and which the details of those."""
    levels, details = (range(SHARED_PLANES + first, count, 2) for first in (0, 1))
    return [BRIGHTNESS, *levels], [DETAIL, *details]


def plane_at(axis: int, number: int) -> tuple[slice | int, ...]:
    return (slice(None),) * axis + (number,)


def squashed(odds: Array) -> Array:
    return arcsinh(odds.clip(-12, 12)) / 2
