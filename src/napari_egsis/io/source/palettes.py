"""Whether a picture with a palette means its colors, or the values that stand for them."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Axis
from napari_egsis.io.source.image import Source

_TRIMAP_LEVELS = (0, 64, 128, 255)
_VISIBLE = 16
"""Greys that differ by less than this look the same, so nobody chose them for display."""


def as_picture(source: Source) -> Source:
    """Apply a photograph's palette to get RGB. A lookup table leaves the values as they are."""
    if source.palette is None or _is_lookup_table(source.palette):
        return source
    geometry = source.geometry.with_axes((*source.geometry.axes, Axis("C")))
    colors = source.palette.take(source.read(), axis=0, mode="clip")
    return replace(source, levels=(colors,), geometry=geometry, rgb=True)


def as_labels(source: Source) -> Source:
    """Keep a palette image's indices as the labels, unless the palette's greys are the labels."""
    if source.palette is None or _is_lookup_table(source.palette):
        return source
    ids = source.read().astype(np.uint8, copy=False)
    used = np.flatnonzero(np.bincount(ids.ravel()))
    colors = source.palette.take(used, axis=0, mode="clip")
    greys = colors[:, 0].astype(int)
    if used[0] != 0 or not is_grey(colors) or len(set(greys)) < len(used):
        return source
    if not np.isin(greys, _TRIMAP_LEVELS).all():
        reduced = used[-1] + 1 == len(used) and not source.palette[len(used) :].any()
        visible = (np.diff(np.sort(greys)) >= _VISIBLE).all()
        if not reduced or (visible and greys[0] == 0):
            return source
        if visible and greys.all():
            raise InputError(
                f"Its palette shows the ids {used.tolist()} as the greys {greys.tolist()}, and "
                "either could be its labels. Save it as a grey image of the labels."
            )
    return replace(source, levels=(source.palette[:, 0].take(ids, mode="clip"),))


def is_grey(colors: Array) -> bool:
    return bool((colors[..., 1:3] == colors[..., :1]).all())


def _is_lookup_table(palette: Array) -> bool:
    """Whether a palette has a color for each of 256 values, and runs smoothly through them."""
    steps = np.diff(palette.astype(int), axis=0)
    bends = np.abs(np.diff(steps, axis=0)).max(axis=1, initial=0)
    return len(palette) == 256 and np.mean(bends <= 2) > 0.9 and steps.any(axis=1).mean() > 0.5
