"""The one solver: propagate evidence over the graph, and decide each vertex's class."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.evidence.appearance import Appearance
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.graph.affinity import Graph
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.network import UNREACHED
from napari_egsis.engine.graph.potts import Unary, smooth
from napari_egsis.engine.mesh import Mesh

_SOURCE_LEAD = 10.0
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Labelling:
    classes: Array
    """Of each vertex."""
    scores: Array
    """(class, vertex): log-probabilities, up to a constant per vertex."""
    appearance: Appearance


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=0))
    return shares / shares.sum(axis=0)


def propagate(mesh: Mesh, evidence: Evidence, competition: float, k: Constants) -> Labelling:
    graph, sources = mesh.graph, evidence.sources
    held = sources > 0
    starts = np.where(held, k.dab_offset * (1 / np.maximum(sources, 1e-3) - 1), UNREACHED)
    nearness = -np.log(graph.touching.distances(starts, graph.geodesic) + 0.5)
    density = softmax(4 * nearness)
    surround = _surround(density[:, mesh.frame], mesh.sizes[mesh.frame])
    inflow = k.hold * sources + k.frame * surround[:, None] * mesh.frame
    examples = painted = _normalised(sources ** (1 + k.dab_learn) * mesh.sizes)
    for turn in range(k.rounds):
        appearance = Appearance.fit(mesh.features, examples, k)
        likelihood = appearance.predict(mesh.features, k)
        if turn == 0 or k.births:
            density = _settle(graph, inflow + k.births * softmax(likelihood), density, competition)
        weight = k.likelihood * (k.first if turn == 0 else 1)
        scores = np.log(density + 1e-3) + weight * likelihood + k.path * nearness + evidence.odds
        examples = painted + k.relearn * _normalised(softmax(scores) * mesh.sizes)
    claims = sources / np.maximum(sources.sum(axis=0), 1e-12)
    classes = smooth(Unary.of(scores + _SOURCE_LEAD * claims), graph.touching, k.graph_smoothing * graph.pairwise)
    if k.prune:
        classes = _prune(graph, classes, held, surround)
    return Labelling(classes, scores, appearance)


def _normalised(weights: Array) -> Array:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)


def _surround(frame_shares: Array, sizes: Array) -> Array:
    """How clearly each class is the one around the others, from 0 to 1, whatever its id."""
    widths = np.sqrt(sizes)
    return np.clip(6 * (frame_shares @ widths / max(widths.sum(), 1) - 0.5), 0, 1)


def _settle(graph: Graph, inflow: Array, guess: Array, competition: float) -> Array:
    """Each class's share of the particles at the steady state."""
    network, weights = graph.linked, graph.affinities
    outflow = network.degrees(weights) + inflow.sum(axis=0) + 1e-9
    density = steady_state(network, weights, outflow, inflow[1:], guess[1:], _TOLERANCE)
    density = np.vstack([np.maximum(1 - density.sum(axis=0), 0), density])
    if competition:
        for own, born in zip(density, inflow, strict=True):
            rivals = 1 - np.minimum(own[network.edges].mean(axis=0), 1)
            surviving = weights * (1 - competition * rivals)
            settled = steady_state(network, surviving, outflow, born[None], own[None], _TOLERANCE)
            own[:] = settled[0] + 1e-6 * own
    return density / np.maximum(density.sum(axis=0), 1e-300)


def _prune(graph: Graph, classes: Array, held: Array, surround: Array) -> Array:
    """Give parts that hold no source to the class around them. Background may show through holes."""
    anchored = graph.touching.connected(
        held[classes, np.arange(len(classes))] | (surround[classes] > 0), classes
    )
    if anchored.all() or not anchored.any():
        return classes
    present = np.unique(classes[anchored])
    if len(present) == 2:
        return np.where(anchored, classes, present.sum() - classes) if np.isin(classes, present).all() and surround.any() else _nearest(graph, classes, anchored, present)
    return _nearest(graph, classes, anchored, present)


def _nearest(graph, classes, anchored, present):
    starts = UNREACHED * ~(anchored & (classes == present[:, None]))
    return present[graph.touching.distances(starts, graph.spans).argmin(axis=0)]
