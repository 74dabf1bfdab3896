"""The affinity graph: edges between vertices that touch, and between nearest neighbors in color."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import Adjacency, distances_between
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.superpixels.regions import Regions

_LOCAL_SCALING = 0.3
"""From 0 to 1: how far a color step is scaled by the steps around it, not by the image's mean."""
_MIN_AFFINITY = 1e-4
"""The affinity across the strongest edge, which keeps the solve well conditioned."""
_DISTANCE_COST = 0.3
"""What a path pays to cross a vertex, where a usual step in color costs 1."""


@dataclass(frozen=True)
class AffinityGraph:
    touching: Adjacency
    linked: Adjacency
    """The touching edges, followed by those between nearest neighbors in feature space."""
    affinities: Array
    """The weight of each edge of `linked`."""
    spans: Array
    """The distance between the ends of each touching edge, in usual widths of a vertex."""
    geodesic: Array
    """The length of each touching edge for a path that avoids the image's edges."""
    pairwise: Array
    """The cost of an outline across each touching edge, about 1 between similar vertices."""


def build_graph(
    vertices: Regions, scale: Array, descriptor: Array | None, neighbors: int, k: Constants
) -> AffinityGraph:
    """Weigh the edges. `scale` converts positions from pixels to usual widths of a vertex."""
    edges, touching = vertices.edges, Adjacency.of(vertices.edges, len(vertices))
    places = vertices.centres * scale.astype(np.float32)
    # A vertex that encloses another may share its centre.
    widths = np.sqrt(vertices.sizes / np.median(vertices.sizes))
    shortest = np.minimum(_geometric_mean(widths, edges), 1) / 2
    spans = np.maximum(distances_between(places, edges), shortest)
    # Edges conduct as in a finite-volume scheme, so a vertex's size and shape do not matter.
    borders = vertices.contact / spans
    borders *= 3 * len(vertices) / max(borders.sum(), 1e-3)

    # Differences that are common between neighbors, as shading makes them, count for less.
    features = np.hstack([vertices.means, k.deviation * vertices.deviations])
    features = _in_steps(features @ _whitening(np.subtract(*features.take(edges, axis=0))), edges)
    if descriptor is not None:
        features = _in_steps(np.hstack([features, _in_steps(descriptor, edges)]), edges)
    steps = distances_between(features, edges)
    mean_steps = touching.degrees(steps) / np.maximum(np.diff(touching.starts), 1)
    usual = (mean_steps + 0.1) ** _LOCAL_SCALING
    links = _nearest(np.hstack([features, k.link_position * places]), neighbors)
    steps = steps / _geometric_mean(usual, edges)
    link_steps = distances_between(features, links) / _geometric_mean(usual, links)
    similarity, link_weights = (np.exp(-s / (2 * k.edge_width)) for s in (steps, link_steps))
    return AffinityGraph(
        touching=touching,
        linked=Adjacency.of(np.hstack([edges, links]), len(vertices)),
        affinities=np.append(
            borders * (similarity**2 + _MIN_AFFINITY), k.link_affinity * link_weights
        ),
        spans=spans,
        geodesic=steps**2 + _DISTANCE_COST * spans,
        pairwise=borders * similarity,
    )


def _whitening(steps: Array) -> Array:
    """The whitening matrix, under which rows like `steps` vary alike in all directions.

    A little of the mean variance is added to each direction, or pure noise would be magnified.
    """
    variances, directions = np.linalg.eigh((steps.T @ steps).astype(float) / max(len(steps), 1))
    deviations = np.sqrt(variances.clip(0) + 0.03 * variances.mean() + 1e-6)
    return (directions / deviations).astype(np.float32)


def _in_steps(features: Array, edges: Array) -> Array:
    """Scale features so that their mean distance across an edge is 1."""
    mean_step = float(distances_between(features, edges).sum()) / (edges.size / 2 + 1)
    return features / max(mean_step, 1e-3)


def _geometric_mean(values: Array, edges: Array) -> Array:
    return np.sqrt(values.take(edges[0]) * values.take(edges[1]))


def _nearest(points: Array, neighbors: int) -> Array:
    """The edges from each point to its nearest neighbors, each listed once."""
    count = len(points)
    neighbors = min(neighbors, count - 1)
    if neighbors == 0:
        return np.zeros((2, 0), np.int32)
    tree = KDTree(points, balanced_tree=False)
    _, found = tree.query(points, neighbors + 1, eps=1.0, workers=2)
    own = np.arange(count)[:, None]
    keys = np.sort((np.minimum(own, found) * count + np.maximum(own, found))[found != own])
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count), np.int32)
