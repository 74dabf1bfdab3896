"""Which object of one label image each object of another belongs to."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.image.layout import as_arraylike
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape

Reader = Callable[[Window], Array]
_PLANE_TILE, _VOLUME_TILE = (1024, 2048), (8, 512, 512)
_REMEDY = "Give 0 for the background, and an id for each object."


def relate_objects(children: Any, parents: Any) -> dict[int, int]:
    """The parent of each child object, such as the nucleus of each focus.

    A child belongs to the parent that it overlaps most, if parents cover at least half of the
    child, or the child covers at least half of that parent.

    Parameters
    ----------
    children, parents : array_like of int
        Of one shape, with 0 for the background and an id for each object. They may be lazy, and
        larger than memory. The ids of `parents` may also be the classes of regions.

    Returns
    -------
    parent_of : dict of int to int
        The id of each child's parent, or 0 if it has none.

    Raises
    ------
    InputError
        If the shapes differ, or the labels are not whole numbers from 0 up.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_egsis as egsis
    >>> nuclei, foci = np.zeros((2, 20, 20), int)
    >>> nuclei[2:10, 2:10] = 7
    >>> foci[4, 4], foci[8, 6], foci[15, 15] = 1, 2, 3
    >>> egsis.relate_objects(foci, nuclei)
    {1: 7, 2: 7, 3: 0}
    """
    children, parents = as_arraylike(children), as_arraylike(parents)
    check_same_shape("the children", children.shape, "the parents", parents.shape)
    if len(children.shape) < 2 or 0 in children.shape:
        raise InputError(f"Objects are related in label images, not in the shape {children.shape}.")
    refuse_classes(children, "the children")
    ids, owners = parents_in(
        Window.whole(children.shape),
        lambda tile: whole_numbers(np.asarray(children[tile.slices]), "The children", _REMEDY),
        lambda tile: whole_numbers(np.asarray(parents[tile.slices]), "The parents", _REMEDY),
    )
    return dict(zip(ids.tolist(), owners.tolist(), strict=True))


def parents_in(window: Window, children: Reader, parents: Reader) -> tuple[Array, Array]:
    """The ascending ids of the children in a window, and the parent of each or 0."""
    size = _PLANE_TILE if max(window.shape[:-2], default=1) == 1 else _VOLUME_TILE
    tiles = window.tiles(((1,) * len(window.shape) + size)[-len(window.shape) :])
    found = [_pairs(children(tile).ravel(), parents(tile).ravel()) for tile in tiles]
    child, parent, shared = _pairs(*map(np.concatenate, zip(*found, strict=True)))
    ids, numbers = np.unique(child, return_inverse=True)
    parent_numbers = np.unique(parent, return_inverse=True)[1]
    inside = shared * (parent > 0)
    order = np.lexsort((-inside, numbers))  # Of equal overlaps, the lower id comes first.
    best = order[np.searchsorted(numbers[order], np.arange(len(ids)))]
    covered = 2 * np.bincount(numbers, inside) >= np.bincount(numbers, shared)
    covers = 2 * inside[best] >= np.bincount(parent_numbers, shared)[parent_numbers[best]]
    return ids[ids > 0], (parent[best] * (covered | covers))[ids > 0]


def _pairs(child: Array, parent: Array, counts: Array | None = None) -> tuple[Array, Array, Array]:
    """Each pair of labels once and in order, with its count. Only runs of pixels are sorted."""
    if counts is None:
        starts = _changes(child, parent)
        counts = np.diff(starts, append=len(child))
        child, parent = child[starts].astype(np.uint64), parent[starts].astype(np.uint64)
    order = np.lexsort((parent, child))
    starts = _changes(child := child[order], parent := parent[order])
    return child[starts], parent[starts], np.add.reduceat(counts[order], starts)


def _changes(child: Array, parent: Array) -> Array:
    return np.flatnonzero(np.append(True, (child[1:] != child[:-1]) | (parent[1:] != parent[:-1])))
