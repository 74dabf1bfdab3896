"""Visit the objects of a plane or a volume of any size, so that each is seen whole and once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window

_PLANE_TILE, _VOLUME_TILE = (1, 1024, 1024), (64, 256, 256)


def owned_tiles(boxes: Array, shape: Sequence[int], margin: Any) -> Iterator[tuple[Array, Window]]:
    """Yield the ascending row numbers of each tile's objects, with a window that holds them.

    `boxes` is (object, start or stop, z y x), and an object belongs to the tile that its box starts
    in. The window has the (z, y, x) `margin` around all their boxes, as far as `shape` allows.
    An object that is longer than a tile comes alone, after the others. Only its window can be
    larger than two tiles along an axis, so check the size of a window before you read it.
    """
    tile = np.array(_VOLUME_TILE if shape[0] > 1 else _PLANE_TILE)
    counts = tuple(-(-np.array(shape) // tile))
    starts, stops = boxes[:, 0], boxes[:, 1]
    keys = np.asarray(np.ravel_multi_index(tuple((starts // tile).T), counts))
    huge = np.flatnonzero((stops - starts > tile).any(axis=1))
    keys[huge] = np.prod(counts) + np.arange(len(huge))
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else ():
        window = Window.of(starts[rows].min(axis=0), stops[rows].max(axis=0))
        yield rows, window.grown(margin, shape)
