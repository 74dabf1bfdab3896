"""Look in the image for an object that the masks lack, by its contrast with its surroundings."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.shapes import ObjectMask

_RIM = 3
"""The width in pixels of the ring around an object, and of the halo that others may have."""
_FADING = 0.3
"""An object keeps at least this share of its contrast from one frame to the next."""
_CLEAR = 2.0
"""An object can be looked for if its contrast is so many times the noise around it."""
_LEVELS = 0.1, 0.5
"""An added object is outlined between these shares of its height."""


class Sighting(NamedTuple):
    shape: ObjectMask
    """What to look for next. It changes only slowly, so that noise does not wear it away."""
    contrast: float
    outline: ObjectMask
    """What the image shows."""
    level: float
    """The share of its height at which the object was outlined, so that its size stays alike."""


def sighting_of(shape: ObjectMask, image: Array, taken: Array, window: Window) -> Sighting | None:
    """A detection with its contrast, or None if that is too low, as in phase contrast or DIC.

    `taken` is a mask of all objects in the window.
    """
    (values, _, noise), inside = _above_background(image, taken, window), shape.within(window)
    if abs(contrast := float(values[inside].mean())) <= _CLEAR * noise:
        return None
    heights = _heights(values * np.sign(contrast), shape, inside)
    level = np.clip(np.quantile(heights[inside], 0.05), *_LEVELS)
    return Sighting(shape, contrast, shape, float(level))


def search_window(shape: ObjectMask, step: float, frame: tuple[int, ...]) -> Window:
    return shape.around(shape.radius + 2 * step + 2 * _RIM, frame)


def seen_again(last: Sighting, image: Array, taken: Array, window: Window) -> Sighting | None:
    """The object near its expected place, if it stands out there on every side."""
    from scipy.signal import correlate  # Slow to load.

    shape, (values, free, noise) = last.shape, _above_background(image, taken, window)
    values *= np.sign(last.contrast)
    wide = shape.window.grown(_RIM * (shape.spacing < 2), window.stops).common(window)
    if wide is None or not (inside := shape.within(wide)).any() or inside.all():
        return None
    ring = ~inside / np.count_nonzero(~inside)
    response = correlate(values * free, inside / inside.sum() - ring, "valid", "fft")
    shifts = (np.indices(response.shape).T + window.starts - wide.starts).T
    lengths = np.linalg.norm((shifts.T * shape.spacing).T, axis=0) / max(shape.radius, _RIM)
    best = np.unravel_index((response / (1 + lengths**2 / 2)).argmax(), response.shape)
    inside = shape.moved(shifts[:, *best] * shape.spacing).within(window)
    if np.count_nonzero(inside & free) <= 0.6 * shape.size:
        return None
    around = ndimage.binary_dilation(inside, _flat(inside.ndim), iterations=_RIM)
    beyond = ndimage.binary_dilation(around, _flat(inside.ndim), iterations=_RIM) & ~around & free
    contrast = float(values[inside & free].mean())
    least = max(_FADING * abs(last.contrast), noise, 6 * noise / np.sqrt(shape.size))
    if not least < contrast < abs(last.contrast) / _FADING:
        return None
    sides = np.sign(np.argwhere(beyond) - np.argwhere(inside).mean(axis=0) + 1e-9)[:, -2:] @ [1, 2]
    rims = [np.median(values[beyond][sides == side]) for side in np.unique(sides)]
    if len(rims) < 3 or max(rims) > contrast - least / 2:
        return None
    mask = around & ~taken & (_heights(values * free, shape, inside) > last.level)
    if not _FADING < mask.sum() / shape.size < 1 / _FADING:
        return None
    mean = (np.sign(last.contrast) * contrast + last.contrast) / 2
    outline, template = (ObjectMask.of(x, window.starts, shape.spacing) for x in (mask, inside))
    template = outline if 0.7 < outline.size / shape.size < 1.3 else template
    return Sighting(template, mean, outline, last.level)


def _heights(values: Array, shape: ObjectMask, inside: Array) -> Array:
    """The smoothed values, as shares of the height of the object that is `inside`."""
    smooth = ndimage.gaussian_filter(values, shape.radius / 8 / shape.spacing)
    return np.asarray(smooth / max(np.quantile(smooth[inside], 0.9), np.finfo(float).tiny))


def _above_background(image: Array, taken: Array, window: Window) -> tuple[Array, Array, float]:
    """A window's values less their background, the pixels clear of objects, and their noise."""
    values = np.nan_to_num(image[window.slices].astype(float), posinf=0, neginf=0)
    free = ~ndimage.binary_dilation(taken, _flat(taken.ndim), iterations=_RIM - 1)
    if not free.any():
        return 0 * values, free, 0.0
    values -= np.median(values[free])
    return values, free, float(1.48 * np.median(np.abs(values[free])))


def _flat(ndim: int) -> Array:
    """The neighbors within a plane."""
    return ndimage.generate_binary_structure(2, 1)[(None,) * (ndim - 2)]
