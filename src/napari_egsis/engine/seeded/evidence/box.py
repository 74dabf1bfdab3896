"""A box or a loop as evidence: the object is inside, and only the outside is known.

The first guess is where a particle would stay long before it leaves the box. Each round then
learns what both sides look like and cuts the graph again, as GrabCut does (Rother et al., 2004).
"""

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.graph.network import Network
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Appearance, Features
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.mesh import Mesh

_CERTAIN = 1000.0
_ROUNDS = 3
_SECOND_LOOK = 1
"""The round in which the stays are found again, without births on what looks like background."""
_BIASES = (0, *(2.0**power for power in range(-1, 10)))
"""Log-odds that are added in turn. The last stays below `_CERTAIN`, so the outside never joins."""
_BRIEF = -2.5
"""The log-odds of the object where a particle leaves at once."""
_LONG = 0.8
"""The quantile of the stays from which a vertex is taken for the object's."""


def box_evidence(box: Array, strokes: Strokes, mesh: Mesh, k: Constants) -> Evidence:
    """Background is class 0, which `strokes` also has outside the box, and the object class 1."""
    graph, view = mesh.graph, mesh.view
    _, superpixels, sizes = view.superpixels.count((~box).astype(np.uint16))
    beyond = np.bincount(view.groups.take(superpixels), sizes, len(mesh)) / mesh.sizes
    coverage = strokes.votes(view.groups, len(mesh)) / mesh.sizes
    inside = (beyond < min(0.5, beyond.max())) | (beyond == beyond.min())
    painted = np.sign(np.round(coverage[1] - coverage[0] + beyond, 6))
    known = _CERTAIN * np.where(painted, painted, -1.0 * ~inside) - 30 * beyond**2

    outflow = graph.linked.degrees(graph.affinities) + 10 * coverage[0] + k.box_births

    def enclosure(births: Array) -> Array:
        born = k.box_births * (births * inside)[None]
        stay = steady_state(graph.linked, graph.affinities, outflow, born, 0 * born, 1e-5)[0]
        return _BRIEF * np.maximum(1 - stay / max(np.quantile(stay[inside], _LONG), 1e-9), 0)

    prior, zones = enclosure(inside), _zones(view.centres, inside)
    links = graph.affinities[len(graph.pairwise) :]
    pairwise = k.box_smoothing * np.append(graph.pairwise, links)
    belief = inside * expit(3 * prior + known)
    for turn in range(_ROUNDS):
        examples = np.array([beyond + (1 - belief) * inside / 2, belief]) * mesh.sizes
        odds = k.box_likelihood * _local_odds(mesh.features, examples, zones) + known
        if turn == _SECOND_LOOK:
            prior = enclosure(expit(odds + prior))
        belief = _some_object(odds + prior, graph.linked, pairwise)
    return Evidence(np.array([1 - belief, belief]), fixed=strokes.marks)


def _some_object(gain: Array, network: Network, pairwise: Array) -> Array:
    """The user says that there is an object, so its odds rise until the cut keeps most of it."""
    favored = np.maximum(gain, 0)
    for bias in _BIASES:
        chosen = min_cut(gain + bias, network, pairwise)
        if chosen.any() and favored[chosen].sum() >= favored.sum() / 2:
            break
    return chosen.astype(float)


def _zones(centres: Array, inside: Array) -> Array:
    """(zone, vertex) shares of the box's corners, sides and middle, which fade into each other."""
    zones = np.ones((1, len(centres)))
    for places in centres.T[-2:]:
        low, high = places[inside].min(), places[inside].max()
        knots = np.clip(2 * (places - low) / max(high - low, 1), 0, 2) - np.arange(3)[:, None]
        zones = (zones[:, None] * np.maximum(1 - np.abs(knots), 0)).reshape(-1, len(centres))
    return zones


def _local_odds(features: Features, examples: Array, zones: Array) -> Array:
    """The object's log-odds. A color may be the ground's on one side, and its own on another."""
    odds = np.zeros(zones.shape[1])
    for zone in zones:
        appearance = Appearance.fit(features, examples * (1 + len(zones) * zone))
        background, found = appearance.predict(features)
        odds += zone * (found - background)
    return odds / len(features.mixtures)
