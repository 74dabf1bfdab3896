"""The similarity graph of the default method: vertices that touch, and ones that look alike."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.network import Network, distances_between
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.features.scaling import whitening
from napari_egsis.engine.seeded.superpixels.regions import Regions

_LOCAL = 0.3
"""From 0 to 1: how far a step is judged against those around it, not the whole image's."""
_LEAK = 1e-4
"""The affinity across the strongest edge, which keeps the solve well conditioned."""
_STRIDE = 0.3
"""What a path pays to cross a vertex, where a usual step in color costs 1."""


@dataclass(frozen=True)
class Graph:
    touching: Network
    linked: Network
    """The touching edges, followed by those between look-alikes."""
    affinities: Array
    """Of the linked edges."""
    spans: Array
    """The distance between the ends of each touching edge, in usual widths of a vertex."""
    geodesic: Array
    """The length of each touching edge for a path that avoids the image's edges."""
    pairwise: Array
    """The cost of an outline across each touching edge; about 1 between like vertices."""


def build_graph(
    vertices: Regions, scale: Array, descriptor: Array | None, neighbors: int, k: Constants
) -> Graph:
    """`scale` turns a place in pixels into one in usual widths of a vertex."""
    edges, touching = vertices.edges, Network.of(vertices.edges, len(vertices))
    places = vertices.centres * scale.astype(np.float32)
    # A vertex that encloses another may share its centre.
    widths = np.sqrt(vertices.sizes / np.median(vertices.sizes))
    spans = np.maximum(distances_between(places, edges), np.minimum(_between(widths, edges), 1) / 2)
    # As in a finite-volume scheme, so that vertices of any size and shape conduct alike.
    borders = vertices.contact / spans
    borders *= 3 * len(vertices) / max(borders.sum(), 1e-3)

    # Differences that are common between neighbors, as shading makes them, count for less.
    features = np.hstack([vertices.means, k.deviation * vertices.deviations])
    features = _in_steps(features @ whitening(np.subtract(*features.take(edges, axis=0))), edges)
    if descriptor is not None:
        features = _in_steps(np.hstack([features, _in_steps(descriptor, edges)]), edges)
    steps = distances_between(features, edges)
    usual = (touching.degrees(steps) / np.maximum(np.diff(touching.starts), 1) + 0.1) ** _LOCAL
    links = _nearest(np.hstack([features, k.link_position * places]), neighbors)
    steps = steps / _between(usual, edges)
    link_steps = distances_between(features, links) / _between(usual, links)
    likeness, link_likeness = (np.exp(-s / (2 * k.edge_width)) for s in (steps, link_steps))
    return Graph(
        touching=touching,
        linked=Network.of(np.hstack([edges, links]), len(vertices)),
        affinities=np.append(borders * (likeness**2 + _LEAK), k.link_affinity * link_likeness),
        spans=spans,
        geodesic=steps**2 + _STRIDE * spans,
        pairwise=borders * likeness,
    )


def _in_steps(features: Array, edges: Array) -> Array:
    """Scaled so that the mean step across an edge is 1."""
    return features / max(
        float(distances_between(features, edges).sum()) / (edges.size / 2 + 1), 1e-3
    )


def _between(values: Array, edges: Array) -> Array:
    return np.sqrt(values.take(edges[0]) * values.take(edges[1]))


def _nearest(points: Array, neighbors: int) -> Array:
    """Edges from each point to its nearest ones, each listed once."""
    count = len(points)
    neighbors = min(neighbors, count - 1)
    if neighbors == 0:
        return np.zeros((2, 0), np.int32)
    tree = KDTree(points, balanced_tree=False)
    _, found = tree.query(points, neighbors + 1, eps=1.0, workers=2)
    own = np.arange(count)[:, None]
    keys = np.sort((np.minimum(own, found) * count + np.maximum(own, found))[found != own])
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), np.int32)
