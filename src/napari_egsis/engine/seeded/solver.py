"""The graph solver: diffuse the evidence over the graph, and decide each vertex's class."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import UNREACHED
from napari_egsis.engine.graph.affinity import AffinityGraph
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.potts import Unary, smooth
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Appearance, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.rag import RegionGraph
from napari_egsis.settings import Settings

SEED_RATE = 5.0
"""The rate at which a fully seeded vertex replaces its particles by its own class's."""
_SOURCE_LEAD = 10.0
_SHARPEN = 8
"""Raising shares to this power suppresses all that are not close to 1."""
_UNAMBIGUOUS = 0.99
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Labelling:
    """The class of each vertex, and the scores that it was chosen by."""

    classes: Array
    scores: Array
    """The (class, vertex) log-probabilities, up to a constant per vertex."""


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=0))
    return shares / shares.sum(axis=0)


def propagate(rag: RegionGraph, evidence: Evidence, settings: Settings, k: Constants) -> Labelling:
    """Label the vertices by a random walk from the seeds, appearance and a minimum cut."""
    graph, sources, local = rag.graph, evidence.sources, settings.reach == "local"
    held, painted, births = sources > 0, normalised(sources * rag.sizes), k.births * rag.portions
    likelihood = Appearance.fit(rag.features, painted).predict(rag.features)
    inflow, prior, density = SEED_RATE * sources, evidence.odds, softmax(likelihood)
    if local:
        nearness = _nearness(graph, sources)
        prior = prior + k.nearness * nearness
        surround = _surround(softmax((4 * nearness + likelihood / 2)[:, rag.border]), rag)
        on_border = k.border_births * surround * rag.border
    if local and _needs_first_pass(held):
        # The first pass leaves out corrections. Appearance is refitted to it and particles are born
        # on it, so that a correction changes only its surroundings.
        first_pass = SEED_RATE * sources**_SHARPEN + on_border * density
        first_pass += births * surround * density**_SHARPEN  # Background may show through holes.
        likely, density = density, _diffuse(graph, first_pass, softmax(4 * nearness), 0)
        clear = _connected_by_color(graph, likely, sources)
        shares = np.where(clear, likely, softmax(np.log(density + 1e-3) + prior))
        appearance = Appearance.fit(rag.features, painted + 2 * normalised(shares * rag.sizes))
        likelihood = appearance.predict(rag.features)
        inflow += on_border * softmax(likelihood) + births * shares
    inflow += births * softmax(likelihood)
    density = _diffuse(graph, inflow, density, settings.competition)
    scores = np.log(density + 1e-3) + k.likelihood * likelihood + prior
    unary = Unary.of(scores + _SOURCE_LEAD * sources / np.maximum(sources.sum(axis=0), 1e-12))
    classes = smooth(unary, graph.touching, k.graph_smoothing * graph.pairwise)
    if local:
        surround += _surround(classes[rag.border] == np.arange(len(sources))[:, None], rag)
        classes = _drop_unseeded(graph, classes, held | (surround > 0))
    return Labelling(classes, scores)


def _needs_first_pass(held: Array) -> bool:
    """False where each class holds more vertices than are unlabelled, as in most trimaps."""
    return bool((~held.any(axis=0)).sum() > held.sum(axis=1).min())


def _connected_by_color(graph: AffinityGraph, likely: Array, sources: Array) -> Array:
    """The vertices that a stroke reaches through colors that only its class has.

    Particles leak out of a long, thin object, so their density alone would lose its far end.
    """
    likeliest, clear = likely.argmax(axis=0), likely.max(axis=0) > _UNAMBIGUOUS
    firm = sources[likeliest, np.arange(len(clear))] ** _SHARPEN > 0.5
    return graph.touching.connected(firm & clear, np.where(clear, likeliest, -1))


def _nearness(graph: AffinityGraph, sources: Array) -> Array:
    """Log-odds from the geodesic distance to each class. Corrections count as farther away."""
    starts = np.where(sources > 0, 2 / np.maximum(sources, 1e-3) - 2, UNREACHED)
    return -np.log(graph.touching.distances(starts, graph.geodesic) + 0.5)


def _surround(border_shares: Array, rag: RegionGraph) -> Array:
    """How clearly each class surrounds the others, from 0 to 1, as (class, 1)."""
    widths = np.sqrt(rag.sizes[rag.border])
    return np.clip(6 * (border_shares @ widths / max(widths.sum(), 1) - 0.5), 0, 1)[:, None]


def _diffuse(graph: AffinityGraph, inflow: Array, guess: Array, competition: float) -> Array:
    """Each class's share of the particles at the steady state."""
    adjacency, weights = graph.linked, graph.affinities
    outflow = adjacency.degrees(weights) + inflow.sum(axis=0) + 1e-9
    density = steady_state(adjacency, weights, outflow, inflow[1:], guess[1:], _TOLERANCE)
    density = np.vstack([np.maximum(1 - density.sum(axis=0), 0), density])
    if competition:
        for own, born in zip(density, inflow, strict=True):
            others = 1 - np.minimum(own[adjacency.edges].mean(axis=0), 1)
            surviving = weights * (1 - competition * others)
            settled = steady_state(adjacency, surviving, outflow, born[None], own[None], _TOLERANCE)
            own[:] = settled[0] + 1e-6 * own
    return density / np.maximum(density.sum(axis=0), 1e-300)


def _drop_unseeded(graph: AffinityGraph, classes: Array, seeded: Array) -> Array:
    """Give each connected part that has none of its class's `seeded` to the class around it."""
    kept = graph.touching.connected(seeded[classes, np.arange(len(classes))], classes)
    if kept.all() or not kept.any():
        return classes
    present = np.unique(classes[kept])
    starts = UNREACHED * ~(kept & (classes == present[:, None]))
    return present[graph.touching.distances(starts, graph.spans).argmin(axis=0)]
