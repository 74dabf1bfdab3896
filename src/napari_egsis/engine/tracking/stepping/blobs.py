"""Find the blobs around an object that have its colors, and split them at their necks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.shapes import ObjectMask, shapes_of
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.outlining import median, solidity

HALF = 0.45
"""A blob is outlined a little below half height, as a cell's brightness changes in mitosis."""
SPECK = 0.1
"""A blob with less than this share of the object's size is ignored."""
_BLUR = 1 / 8
"""Blobs are found at this scale, in thicknesses."""
_DISC = 1.15
"""A shape whose radius is at most this many times its thickness has no room for two lobes."""
_SOLID = 0.92
"""A single cell fills at least this share of its hull."""
_WAIST = 0.85
"""A shape that narrows to this share may be two cells that are pressed together."""
_LEAST = 0.4
"""A lobe is at least this share as thick as its shape."""


@dataclass(frozen=True, eq=False)
class Look:
    """An object's colors, which hold even if its outline has not kept up with its shrinking."""

    ground: Array
    weights: Array
    """These turn a color's difference from the `ground` into its height."""
    blur: float
    """Noise and texture finer than this are smoothed away."""

    @classmethod
    def of(cls, frame: FrameImage, shape: ObjectMask) -> Self:
        rim = max(shape.thickness / 2, 2.0)
        window = shape.around(2 * rim, frame.pixels.shape[1:])
        colors, depth = frame.pixels[:, *window.slices], shape.depth(window)
        ground = median(colors[:, (depth < -rim / 2) | (depth == depth.min())])
        inside = colors[:, depth > 0].T - ground
        direction = inside.sum(axis=0)
        heights = np.maximum(inside @ direction, 0)
        return cls(
            ground,
            direction * heights.sum() / max(heights @ heights, 1e-12),
            shape.thickness * _BLUR,
        )

    def height(self, frame: FrameImage, window: Window) -> Array:
        """Each pixel's place on the way from the background, at 0, to the object, at 1."""
        colors = np.moveaxis(frame.pixels[:, *window.slices], 0, -1)
        heights = (colors - self.ground) @ self.weights
        return np.asarray(ndimage.gaussian_filter(heights, self.blur / frame.spacing))


def is_one(frame: FrameImage, shape: ObjectMask) -> bool:
    """Whether an outline holds a single blob, which is nearly convex."""
    mask = shape.mask & (Look.of(frame, shape).height(frame, shape.window) > HALF / 2)
    blobs = blobs_in(mask, shape.window, frame.spacing, SPECK * shape.size)
    return len(blobs) == 1 and solidity(blobs[0].mask) > _SOLID


def are_two(frame: FrameImage, pair: Sequence[ObjectMask]) -> bool:
    """Whether two outlines lie on different blobs."""
    around = [one.around(one.thickness / 2, frame.pixels.shape[1:]) for one in pair]
    window = Window.of(np.min([w.starts for w in around], 0), np.max([w.stops for w in around], 0))
    mask = Look.of(frame, pair[0]).height(frame, window) > HALF
    blobs = blobs_in(mask, window, frame.spacing, SPECK * pair[0].size)
    return sum(any(map(blob.covers, pair)) for blob in blobs) > 1


def lobes(shape: ObjectMask, neck: float = _WAIST) -> list[ObjectMask]:
    """The parts of a shape between the necks of its projection along z."""
    if shape.mask.ndim == 2 and shape.radius < _DISC * shape.thickness:
        return [shape]
    shadow, steps = shape.mask.reshape(-1, *shape.mask.shape[-2:]).any(axis=0), shape.spacing[-2:]
    depth = ndimage.distance_transform_edt(np.pad(shadow, 1), steps)
    tops = local_maxima(reconstruction(neck * depth, depth)) & (depth > _LEAST * depth.max())
    cores, count = ndimage.label(tops, np.ones((3, 3)))
    if count < 2:
        return [shape]
    basins = watershed(-depth, cores, mask=depth > 0, connectivity=2)[1:-1, 1:-1]
    masks = (shape.mask & (basins == n + 1) for n in range(count))
    return [ObjectMask.of(mask, shape.window.starts, shape.spacing) for mask in masks]


def blobs_in(mask: Array, window: Window, spacing: Array, least: float) -> list[ObjectMask]:
    """The lobes of at least `least` pixels in the mask of a window."""
    pieces = shapes_of(ndimage.label(mask)[0], spacing).values()
    corner, plane = np.array(window.starts) * spacing, np.ones((1,) * (mask.ndim - 2) + (3, 3))
    filled = (
        ObjectMask(one.window, np.asarray(ndimage.binary_fill_holes(one.mask, plane)), spacing)
        for one in pieces
        if one.size >= least
    )
    return [lobe.moved(corner) for one in filled for lobe in lobes(one) if lobe.size >= least]
