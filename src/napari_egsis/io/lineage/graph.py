"""Turn a graph of detections into tracks, or name the node at which it is no lineage."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.io.lineage.tracked import chain, cycle_in
from napari_egsis.io.outlines.reading.drawing import LARGEST_ID


def checked_links(nodes: Array, edges: Array, frames: Array, *, directed: bool) -> Array:
    """The edges as rows of an earlier and a later index of `nodes`. No node has two parents."""
    order = np.argsort(nodes, kind="stable")
    if len(twice := np.flatnonzero(np.diff(nodes[order]) == 0)):
        first, second = order[twice[0] : twice[0] + 2]
        raise InputError(
            f"Rows {first + 1} and {second + 1} of its nodes both have the id {nodes[first]}. "
            "Give each node an id of its own."
        )
    links = order[nodes[order].searchsorted(edges).clip(max=len(nodes) - 1)]

    def edge(row: int) -> str:
        return f"Row {row + 1} of its edges, from node {edges[row, 0]} to node {edges[row, 1]},"

    for row, end in np.argwhere(nodes[links] != edges)[:1]:
        raise InputError(
            f"{edge(row)} has the unknown {('parent', 'child')[end]} {edges[row, end]}. Add that "
            "node, or remove the edge."
        )
    backward = frames[links[:, 0]] > frames[links[:, 1]]
    if not directed or backward.all():  # Some programs point from each child to its parent.
        links[backward] = links[backward, ::-1]
    if len(wrong := np.flatnonzero(frames[links[:, 0]] >= frames[links[:, 1]])):
        parts = _components(links, len(nodes), "strong")[links]
        if len(closing := wrong[parts[wrong, 0] == parts[wrong, 1]]):
            inside = links[parts[:, 0] == parts[:, 1]]
            following = dict(nodes[np.vstack([inside, links[closing[:1]]])].tolist())
            cycle = cycle_in(following, [int(nodes[links[closing[0], 0]])])
            raise InputError(f"{edge(closing[0])} makes a cycle: {chain(cycle)}. Remove that edge.")
        start, stop = frames[links[wrong[0]]]
        raise InputError(
            f"{edge(wrong[0])} leads from frame {start} to frame {stop}. A parent must be in an "
            "earlier frame than its child."
        )
    links = np.unique(links, axis=0)
    for child in np.flatnonzero(np.bincount(links[:, 1]) > 1)[:1]:
        first, second, *_ = nodes[links[links[:, 1] == child, 0]]
        raise InputError(
            f"The node {nodes[child]} has the two parents {first} and {second}. Tracks can divide "
            "here, but not merge. Remove one of the two edges."
        )
    return links


def tracks_in(links: Array, count: int, given: Iterable[Array]) -> tuple[Array, dict[int, int]]:
    """The track of each node, and the tracks' mothers.

    The ids are the first of the `given` values that tell the tracks apart, or else count from 1.
    """
    divides = np.bincount(links[:, 0], minlength=count)[links[:, 0]] > 1
    parts = _components(links[~divides], count, "weak")
    tracks, first = parts.astype(np.int64) + 1, np.unique(parts, return_index=True)[1]
    for ids in given:
        usable = ids.dtype.kind in "ui" and ids.min() > 0 and ids.max() <= LARGEST_ID
        if usable and len(np.unique(ids)) == len(first) and (ids[first][parts] == ids).all():
            tracks = ids.astype(np.int64)
            break
    return tracks, dict(tracks[links[divides, ::-1]].tolist())


def _components(links: Array, count: int, connection: str) -> Array:
    matrix = coo_array((np.ones(len(links), bool), tuple(links.T)), (count, count))
    return connected_components(matrix, connection=connection)[1]
