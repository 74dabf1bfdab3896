"""Spread the seeds over the graph: the default engine's decision for each superpixel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.appearance import Appearance
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.duel import duel, top_two
from napari_egsis.engine.graph import Graph
from napari_egsis.engine.steady import steady_state
from napari_egsis.engine.tuning import Tuning

_SEED_LEAD = 10.0
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Spread:
    classes: Array
    """Of each vertex."""
    scores: Array
    """(class, vertex): log-probabilities, up to a constant per vertex."""
    evidence: Array
    """(class, palette entry)."""


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=0))
    return shares / shares.sum(axis=0)


def spread(
    graph: Graph,
    appearance: Appearance,
    coverage: Array,
    prior: Callable[[Array], Array] | None,
    competition: float,
    t: Tuning,
) -> Spread:
    """`coverage` is the share of each superpixel that each class's seeds cover."""
    covered = coverage.sum(axis=0)
    sources = coverage / np.maximum(covered, 1e-12)
    # At a reduced resolution, a tiny class can lose its only block to another.
    holdings = painted = sources / np.maximum(sources.sum(axis=1, keepdims=True), 1e-12)
    free = 1 - np.minimum(4 * covered, 1)  # Well-painted superpixels are not judged by looks.
    lengths = graph.unlikeness**t.path_power + t.path_floor * graph.spans
    nearness = -np.log([graph.touching.distances(row > 0, lengths) + 0.5 for row in sources])
    density = softmax(4 * nearness)
    surround = _surround(density[:, graph.frame])
    births = t.hold * sources + t.frame_inflow * surround[:, None] * graph.frame
    bias = t.path * nearness
    for turn in range(t.rounds):
        evidence, looks = appearance.learn(holdings, t)
        if prior and turn == 0:
            bias += prior(evidence)
        resemblance = softmax(looks)
        weights = graph.weights * np.exp(-t.looks_edges * _change(resemblance, graph.linked.edges))
        inflow = births + t.looks_inflow * resemblance
        density = _settle(graph, weights, inflow, density, competition)
        scores = np.log(density + 1e-3) + t.looks * free * looks + bias
        shares = softmax(scores)
        holdings = painted + t.relearn * shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)
    best, second, margin = top_two(scores + _SEED_LEAD * sources)
    classes = duel(best, second, margin, graph.touching.edges, t.smoothing * graph.cut_costs)
    if t.prune:
        classes = _prune(graph, classes, sources, surround)
    return Spread(classes, scores, evidence)


def _surround(frame_shares: Array) -> Array:
    """How clearly each class is the one around the others, from 0 to 1, whatever its id."""
    share = frame_shares.sum(axis=1) / max(frame_shares.shape[1], 1)
    return np.clip(6 * (share - 0.5), 0, 1)


def _change(shares: Array, edges: Array) -> Array:
    """How much the classes' shares differ across each edge, from 0 to 1."""
    if len(shares) == 2:
        return np.abs(shares[0].take(edges[0]) - shares[0].take(edges[1]))
    return np.asarray(sum(np.abs(row.take(edges[0]) - row.take(edges[1])) for row in shares) / 2)


def _settle(graph: Graph, weights: Array, inflow: Array, guess: Array, competition: float) -> Array:
    """Each class's share of the particles at the steady state."""
    network = graph.linked
    outflow = network.degrees(weights) + inflow.sum(axis=0) + 1e-9
    density = np.empty(inflow.shape)
    for c in range(len(inflow) - 1):
        density[c] = steady_state(network, weights, outflow, inflow[c], guess[c], _TOLERANCE)
    density[-1] = np.maximum(1 - density[:-1].sum(axis=0), 0)
    if competition:
        for c, own in enumerate(density):
            rivals = 1 - np.minimum(own[network.edges].mean(axis=0), 1)
            surviving = weights * (1 - competition * rivals)
            density[c] = (
                steady_state(network, surviving, outflow, inflow[c], own, _TOLERANCE) + 1e-6 * own
            )
    return density / np.maximum(density.sum(axis=0), 1e-300)


def _prune(graph: Graph, classes: Array, sources: Array, surround: Array) -> Array:
    """Give parts that hold no seed to the class around them. Background may show through holes."""
    vertices = np.arange(len(classes))
    anchored = graph.touching.connected(
        (sources[classes, vertices] > 0) | (surround[classes] > 0), classes
    )
    if anchored.all():
        return classes
    present = np.unique(classes[anchored])
    nearest = [graph.touching.distances(anchored & (classes == c), graph.spans) for c in present]
    return present[np.argmin(nearest, axis=0)]
