"""Sum over the objects of a plane or a volume of any size, tile by tile."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.io.source.chunks import FileChunkCache
from napari_egsis.measuring.crofton import boundary_weights
from napari_egsis.measuring.sums import Sums

_PLANE_TILE, _VOLUME_TILE = (1, 1024, 2048), (8, 512, 512)
TileCallback = Callable[[], None]
"""A callback for each tile, which may raise to cancel the work."""


def shape_sums(objects: Any, spacing: tuple[float, ...], tick: TileCallback) -> Sums:
    """Sum the pixel coordinates of (z, y, x) `objects`. For a plane, `spacing` has no z."""
    ndim, parts = len(spacing), []
    margin = np.array([ndim - 2, 1, 1])
    for window, near, labels in _tiles(objects, margin, tick):
        lacking = [
            margin - np.subtract(window.starts, near.starts),
            margin - np.subtract(near.stops, window.stops),
        ]
        padded = np.pad(labels, np.transpose(lacking))
        inside = np.pad(labels[window.within(near)] > 0, np.transpose([margin, margin]))
        places = np.flatnonzero(inside)
        indices = np.unravel_index(places, padded.shape[-ndim:])
        variables = [i + (s - 1) for i, s in zip(indices, window.starts[-ndim:], strict=True)]
        shares = boundary_weights(padded.reshape(padded.shape[-ndim:]), places, spacing)
        parts.append(Sums.of(padded.ravel()[places], variables, shares))
    return Sums.joined(parts)


def intensity_sums(objects: Any, channel: Any, name: str, tick: TileCallback) -> Sums:
    """Sum the finite values of a (z, y, x) channel. A tile without objects is not read."""
    pixels, parts = readable(channel, name), [Sums.of(np.zeros(0, int), [np.zeros(0)])]
    for window, _, labels in _tiles(objects, 0, tick):
        if (inside := labels > 0).any():
            values = pixels[(0, *window.slices)]
            if values.dtype.kind == "f":
                inside &= np.isfinite(values)
            parts.append(Sums.of(labels[inside], [values[inside]]))
    return Sums.joined(parts)


def _tiles(objects: Any, margin: Any, tick: TileCallback) -> Iterator[tuple[Window, Window, Array]]:
    """Yield each tile's window, that window with its margin, and the labels in the latter."""
    ids, shape = readable(objects, "The objects"), objects.shape
    for window in Window.whole(shape).tiles(_VOLUME_TILE if shape[0] > 1 else _PLANE_TILE):
        tick()
        near = window.grown(margin, shape)
        yield window, near, read_labels(ids, near)


def read_labels(ids: Any, window: Window) -> Array:
    """A window of objects that were made `readable`."""
    remedy = "Give 0 for the background, and an id for each object."
    return whole_numbers(ids[(0, *window.slices)], "The objects", remedy)


def readable(array: Any, name: str) -> Any:
    return array[None] if isinstance(array, np.ndarray) else FileChunkCache(array[None], name)
