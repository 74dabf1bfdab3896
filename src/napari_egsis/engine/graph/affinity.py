"""The similarity graph of the default method: vertices that touch, and ones that look alike."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.features.scaling import whitening
from napari_egsis.engine.graph.network import Network, distances_between
from napari_egsis.engine.superpixels.regions import Regions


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
    """The length of each touching edge on a path that avoids the image's edges."""
    pairwise: Array
    """The cost of an outline across each touching edge; 1 for a usual one between like vertices."""


def build_graph(
    vertices: Regions, scale: Array, descriptor: Array | None, neighbors: int, k: Constants
) -> Graph:
    """`scale` turns a place in pixels into one in usual widths of a vertex."""
    edges, touching = vertices.edges, Network.of(vertices.edges, len(vertices))
    places = vertices.centres * scale.astype(np.float32)
    spans = distances_between(places, edges)
    spans = np.maximum(spans, 0.5 * np.minimum(np.median(spans) if len(spans) else 1, _between(np.sqrt(vertices.sizes/np.median(vertices.sizes)), edges)))
    borders = vertices.contact / spans
    borders /= _mean(borders)

    # Differences that are common between neighbors, as shading makes them, count for less.
    features = np.hstack([vertices.means, k.deviation * vertices.deviations])
    features = features @ whitening(np.subtract(*features.take(edges, axis=0)), k.ridge)
    features /= _mean(distances_between(features, edges))
    if descriptor is not None:
        weight = k.descriptor / _mean(distances_between(descriptor, edges))
        features = np.hstack([features, weight * descriptor]) / np.hypot(1, k.descriptor)
    steps = distances_between(features, edges)
    # An edge is judged against its surroundings too: a faint one stands out in a smooth area.
    usual = (touching.degrees(steps) / np.maximum(np.diff(touching.starts), 1) + 0.1) ** k.local_scale
    unlikeness = steps / _between(usual, edges)

    links = _nearest(np.hstack([features, k.link_position * places]), neighbors)
    link_unlikeness = distances_between(features, links) / _between(usual, links)
    floor = k.edge_floor / (1 + k.a * unlikeness**4)
    affinities = (
        borders * (np.exp(-unlikeness / k.edge_width) + floor),
        k.link_weight * np.exp(-link_unlikeness / k.link_width),
    )
    return Graph(
        touching=touching,
        linked=Network.of(np.hstack([edges, links]), len(vertices)),
        affinities=np.concatenate(affinities),
        spans=spans,
        geodesic=unlikeness**k.path_power + k.path_floor * spans,
        pairwise=borders * np.exp(-unlikeness / k.cut_width),
    )


def _mean(values: Array) -> float:
    return max(float(values.sum()) / max(len(values), 1), 1e-3)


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
