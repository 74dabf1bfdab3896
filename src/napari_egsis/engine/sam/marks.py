"""The seeds as SAM needs them: separate marks, each a click or a stroke."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure

from napari_egsis.core.arrays import Array

_SAMPLES = 200
_MAX_CLICK_ELONGATION = 3.0
"""A mark's squared length over its area: 1.9 for a disk, and 3 for a bar of 2.6 to 1."""
_MAX_CLICK_SHARE = 0.01
"""A click may cover this share of the plane, or `_MAX_CLICK_PIXELS` if that is more."""
_MAX_CLICK_PIXELS = 100


@dataclass(frozen=True)
class Mark:
    """A connected group of seeds of one class."""

    label: int
    pixels: Array
    """An even sample of its pixels, as (pixel, yx)."""
    length: float
    centre: Array | None
    """The centre of a click, or None for a stroke."""

    def points(self, count: int) -> Array:
        return spread_points(self.pixels, count) if self.centre is None else self.centre[None]


def marks_in(seeds: Array) -> list[Mark]:
    """The marks of a plane that has 1 + the class of each seed, the longest first."""
    # Empty rows and columns are dropped for speed, except one to keep the marks separate.
    rows, columns = (
        np.flatnonzero(used | np.roll(used, 1))
        for used in (seeds.max(axis=axis) > 0 for axis in (1, 0))
    )
    if not len(rows):
        return []
    pieces, marks = measure.label(seeds.take(rows, axis=0).take(columns, axis=1)), []
    for number, window in enumerate(ndimage.find_objects(pieces), 1):
        own = pieces[window] == number
        flat = np.flatnonzero(own)
        sample = flat[np.linspace(0, len(flat) - 1, min(len(flat), _SAMPLES)).astype(int)]
        corner = rows[window[0].start], columns[window[1].start]
        pixels = np.column_stack(np.unravel_index(sample, own.shape)) + corner
        squared = 12 * pixels.var(axis=0).sum()
        is_small = len(flat) <= max(_MAX_CLICK_SHARE * seeds.size, _MAX_CLICK_PIXELS)
        dab = is_small and squared <= _MAX_CLICK_ELONGATION * len(flat)
        centre = np.argwhere(own).mean(axis=0) + corner if dab else None
        marks.append(Mark(int(seeds[tuple(pixels[0])]) - 1, pixels, float(squared**0.5), centre))
    return sorted(marks, key=lambda mark: -mark.length)


def spread_points(pixels: Array, count: int) -> Array:
    """Choose up to `count` evenly spread pixels, by k-means from a farthest-point start."""
    pixels = pixels[:: len(pixels) // (2 * _SAMPLES) + 1]

    def squares(centres: Array) -> Array:
        return np.square(pixels[:, None] - centres).sum(axis=2)

    centres = pixels[[squares(pixels.mean(axis=0)).argmax()]]
    while len(centres) < min(count, len(pixels)):
        centres = np.vstack([centres, pixels[squares(centres).min(axis=1).argmax()]])
    for _ in range(4):
        members = squares(centres).argmin(axis=1) == np.arange(len(centres))[:, None]
        centres = members @ pixels / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return pixels[squares(centres).argmin(axis=0)]
