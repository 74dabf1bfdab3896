"""The similarity graph of the default engine: superpixels that touch, and ones that look alike."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.network import Network
from napari_egsis.engine.picture import Picture
from napari_egsis.engine.tuning import Tuning


@dataclass(frozen=True)
class Graph:
    touching: Network
    linked: Network
    """The touching edges, followed by those between look-alikes."""
    weights: Array
    """Of the linked edges."""
    unlikeness: Array
    """Of the touching edges; about 1 for a usual edge."""
    spans: Array
    """The distance between the ends of each touching edge, in superpixels."""
    cut_costs: Array
    """Of an outline across each touching edge; 1 for a usual border between like superpixels."""
    places: Array
    """(vertex, 3), in superpixels."""
    frame: Array
    """The vertices on the image's outer frame."""


def build_graph(picture: Picture, descriptor: Array | None, neighbors: int, t: Tuning) -> Graph:
    regions = picture.regions
    count, edges = len(regions), regions.edges
    features = np.hstack([regions.means, t.deviation * np.sqrt(regions.variances)])
    if len(picture.colors) == 3:
        features[:, ::3] *= t.edge_lightness
    if descriptor is not None:
        features = np.hstack([features, t.descriptor * descriptor])
    places = regions.centres * (picture.spacing / picture.side).astype(np.float32)
    touching = Network.of(edges, count)
    spans = np.maximum(_lengths(places, edges), 0.5)
    borders = regions.contact / _mean(regions.contact)

    steps = _lengths(features, edges)
    usual = _mean(steps)
    # An edge is judged against its surroundings too: a faint one stands out in a smooth area.
    around = touching.degrees(steps) / np.maximum(np.diff(touching.starts), 1) + 0.1 * usual
    scale = usual * (around / usual) ** t.local_scale
    unlikeness = steps / _between(scale, edges)
    weights = borders / spans * (np.exp(-unlikeness / t.edge_width) + t.edge_floor)

    space = np.hstack([features, t.link_position * usual * places])
    links = _nearest(space, neighbors)
    link_unlikeness = _lengths(features, links) / _between(scale, links)
    link_weights = t.link_weight * np.exp(-link_unlikeness / t.link_width)
    return Graph(
        touching=touching,
        linked=Network.of(np.hstack([edges, links]), count),
        weights=np.concatenate([weights, link_weights]),
        unlikeness=unlikeness,
        spans=spans,
        cut_costs=borders * np.exp(-unlikeness / t.cut_width),
        places=places,
        frame=_frame(picture),
    )


def _mean(values: Array) -> float:
    return max(float(values.sum()) / max(len(values), 1), 1e-3)


def _lengths(points: Array, edges: Array) -> Array:
    difference = points.take(edges[0], axis=0) - points.take(edges[1], axis=0)
    return np.sqrt(np.einsum("ij,ij->i", difference, difference))


def _between(values: Array, edges: Array) -> Array:
    return np.sqrt(values.take(edges[0]) * values.take(edges[1]))


def _nearest(points: Array, neighbors: int) -> Array:
    """Edges from each point to its nearest ones, each listed once."""
    count = len(points)
    neighbors = min(neighbors, count - 1)
    if neighbors == 0:
        return np.zeros((2, 0), np.int32)
    _, found = KDTree(points, balanced_tree=False).query(points, neighbors + 1, eps=1.0)
    own = np.arange(count)[:, None]
    keys = np.sort((np.minimum(own, found) * count + np.maximum(own, found))[found != own])
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), np.int32)


def _frame(picture: Picture) -> Array:
    """The ends of a short axis, such as the top slice of a slab, are not part of the frame."""
    labels = picture.regions.labels
    extents = picture.spacing * labels.shape
    frame = np.zeros(len(picture.regions), bool)
    for axis in np.flatnonzero((extents > extents.max() / 2) | (extents >= np.sort(extents)[1])):
        frame[labels.take([0, -1], axis)] |= labels.shape[axis] > 1
    return frame
