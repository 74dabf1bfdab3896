"""Polygons along the edges of pixels, for all objects of a plane at once.

A contour finder such as scikit-image's cuts corners and takes one object at a time.
"""

from collections.abc import Iterator
from itertools import groupby, pairwise, product

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array

Polygon = list[Array]
"""The exterior ring and then the holes, as (x, y) corners. No ring repeats its first corner."""


def trace(labels: Array, rows: Array, columns: Array) -> Iterator[tuple[int, list[Polygon]]]:
    """Yield each id with a polygon per piece. `rows` and `columns` place the pixels' edges.

    The polygons are valid as OGC's simple features: pixels that share only a corner do not join
    two pieces, and no ring touches itself. Exteriors have a positive area, and holes a negative.
    """
    pieces = label(labels, connectivity=1)
    ids = np.zeros(pieces.max() + 1, labels.dtype)
    ids[pieces] = labels
    piece, y, x, following = _corners(np.pad(pieces.astype(np.min_scalar_type(len(ids))), 1))
    order, starts = _cycles(following.tolist())
    points = np.column_stack([columns[x[order]], rows[y[order]]])
    polygons: list[Polygon] = [[] for _ in ids]
    owners = piece[order][starts].tolist()
    for owner, (start, stop) in zip(owners, pairwise([*starts, len(order)]), strict=False):
        polygons[owner].append(points[start:stop])
    by_id = (1 + np.argsort(ids[1:], kind="stable")).tolist()
    for number, own in groupby(by_id, ids.tolist().__getitem__):
        yield number, [polygons[one] for one in own]


def _corners(padded: Array) -> tuple[Array, Array, Array, Array]:
    """The piece and place of each corner in reading order, and the index of the next on its ring.

    A corner wraps one of the four pixels at a vertex: its piece's own if it is convex. Along a
    line of the grid, a piece's corners pair off into edges.
    """
    height, width = np.subtract(padded.shape, 1)
    found = []
    for south, east in product((0, 1), repeat=2):
        wrapped, beside, over, opposite = (
            padded[top : top + height, left : left + width]
            for top in (south, 1 - south)
            for left in (east, 1 - east)
        )
        turning = (wrapped != beside) & (wrapped != over)
        for convex, owner, there in (
            (True, wrapped, wrapped != opposite),
            (False, beside, beside == over),
        ):
            y, x = np.nonzero(turning & there & (owner > 0))
            leaves_level = np.full(len(y), convex == (south == east))
            found.append((owner[y, x], 2 * y + south, 2 * x + east, leaves_level))
    piece, y, x, leaves_level = map(np.concatenate, zip(*found, strict=True))
    by_row = np.lexsort((x, y // 2, piece))
    piece, y, x = piece[by_row], y[by_row], x[by_row]
    by_column, partners = np.lexsort((y, x // 2, piece)), np.arange(len(piece)) ^ 1
    upright = np.empty_like(partners)
    upright[by_column] = by_column[partners]
    return piece, y // 2, x // 2, np.where(leaves_level[by_row], partners, upright)


def _cycles(following: list[int]) -> tuple[Array, list[int]]:
    """The members of a permutation cycle by cycle, and where each cycle starts among them."""
    order: list[int] = []
    starts = []
    for at in range(len(following)):
        if following[at] >= 0:
            starts.append(len(order))
        while (after := following[at]) >= 0:
            order.append(at)
            following[at], at = -1, after
    return np.array(order, np.intp), starts
