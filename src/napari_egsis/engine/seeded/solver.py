"""The one solver: propagate evidence over the graph, and decide each vertex's class."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.affinity import Graph
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.network import UNREACHED
from napari_egsis.engine.graph.potts import Unary, smooth
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Appearance, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.mesh import Mesh
from napari_egsis.settings import Settings

HOLD = 5.0
"""The rate at which a firm source exchanges its particles for its own class's."""
_SOURCE_LEAD = 10.0
_ONLY_SURE = 8
"""As a power, this leaves of a share little but what is close to 1."""
_PLAIN = 0.99
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Labelling:
    classes: Array
    """Of each vertex."""
    scores: Array
    """(class, vertex): log-probabilities, up to a constant per vertex."""


def softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(axis=0))
    return shares / shares.sum(axis=0)


def propagate(mesh: Mesh, evidence: Evidence, settings: Settings, k: Constants) -> Labelling:
    graph, sources, local = mesh.graph, evidence.sources, settings.reach == "local"
    held, painted, births = sources > 0, normalised(sources * mesh.sizes), k.births * mesh.portions
    likelihood = Appearance.fit(mesh.features, painted).predict(mesh.features)
    inflow, prior, density = HOLD * sources, evidence.odds, softmax(likelihood)
    if local:
        nearness = _nearness(graph, sources)
        prior = prior + k.nearness * nearness
        surround = _surround(softmax((4 * nearness + likelihood / 2)[:, mesh.frame]), mesh)
        on_frame = k.frame_births * surround * mesh.frame
    if local and _worth_surveying(held):
        # The survey is a first result that corrections do not sway. Appearance is relearned from
        # it and particles are born on it, so that a correction acts nearby and not through them.
        survey = HOLD * sources**_ONLY_SURE + on_frame * density
        survey += births * surround * density**_ONLY_SURE  # It may show through holes.
        likely, density = density, _settle(graph, survey, softmax(4 * nearness), 0)
        plain = _plainly_joined(graph, likely, sources)
        shares = np.where(plain, likely, softmax(np.log(density + 1e-3) + prior))
        appearance = Appearance.fit(mesh.features, painted + 2 * normalised(shares * mesh.sizes))
        likelihood = appearance.predict(mesh.features)
        inflow += on_frame * softmax(likelihood) + births * shares
    inflow += births * softmax(likelihood)
    density = _settle(graph, inflow, density, settings.competition)
    scores = np.log(density + 1e-3) + k.likelihood * likelihood + prior
    unary = Unary.of(scores + _SOURCE_LEAD * sources / np.maximum(sources.sum(axis=0), 1e-12))
    classes = smooth(unary, graph.touching, k.graph_smoothing * graph.pairwise)
    if local:
        surround += _surround(classes[mesh.frame] == np.arange(len(sources))[:, None], mesh)
        classes = _prune(graph, classes, held | (surround > 0))
    return Labelling(classes, scores)


def _worth_surveying(held: Array) -> bool:
    """Not where each class holds more vertices than are left open, as in most trimaps."""
    return bool((~held.any(axis=0)).sum() > held.sum(axis=1).min())


def _plainly_joined(graph: Graph, likely: Array, sources: Array) -> Array:
    """The vertices that a stroke reaches through ones that can only be of its class.

    Particles leak out of a long, thin object, so their density alone would give up its far end.
    """
    likeliest, plain = likely.argmax(axis=0), likely.max(axis=0) > _PLAIN
    firm = sources[likeliest, np.arange(len(plain))] ** _ONLY_SURE > 0.5
    return graph.touching.connected(firm & plain, np.where(plain, likeliest, -1))


def _nearness(graph: Graph, sources: Array) -> Array:
    """From the geodesic distance to each class. A path from a correction starts with a handicap."""
    starts = np.where(sources > 0, 2 / np.maximum(sources, 1e-3) - 2, UNREACHED)
    return -np.log(graph.touching.distances(starts, graph.geodesic) + 0.5)


def _surround(frame_shares: Array, mesh: Mesh) -> Array:
    """(class, 1), from 0 to 1: how clearly each class is the one around the others."""
    widths = np.sqrt(mesh.sizes[mesh.frame])
    return np.clip(6 * (frame_shares @ widths / max(widths.sum(), 1) - 0.5), 0, 1)[:, None]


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


def _prune(graph: Graph, classes: Array, anchors: Array) -> Array:
    """Give each part that holds none of its class's `anchors` to the class around it."""
    anchored = graph.touching.connected(anchors[classes, np.arange(len(classes))], classes)
    if anchored.all() or not anchored.any():
        return classes
    present = np.unique(classes[anchored])
    starts = UNREACHED * ~(anchored & (classes == present[:, None]))
    return present[graph.touching.distances(starts, graph.spans).argmin(axis=0)]
