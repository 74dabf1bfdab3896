"""A box or a loop as evidence: the object is inside, and only the outside is known.

The first guess is where a particle would stay long before it leaves the box. Each round then
learns what both sides look like and cuts the graph again, as GrabCut does (Rother et al., 2004).
"""

import numpy as np
from scipy.special import expit

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.constants import Constants
from napari_egsis.engine.evidence.appearance import Appearance
from napari_egsis.engine.evidence.evidence import Evidence
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.graph.network import UNREACHED
from napari_egsis.engine.mesh import Mesh

_CERTAIN = 30.0


def box_evidence(mesh: Mesh, coverage: Array, beyond: Array, k: Constants) -> Evidence:
    """Background is class 0 and the object class 1.

    `beyond` is the share of each vertex that lies outside, and `coverage` the share that the seeds
    of each class cover, the outside included.
    """
    graph = mesh.graph
    inside = (beyond < min(0.5, beyond.max())) | (beyond == beyond.min())
    outflow = graph.linked.degrees(graph.affinities) + 10 * coverage[0] + k.box_leak
    born = k.box_leak * inside[None]
    stay = steady_state(graph.linked, graph.affinities, outflow, born, 0 * born, 1e-5)[0]
    stay = np.minimum(stay / max(np.quantile(stay[inside], 0.8), 1e-9), 1)
    prior = k.box_stay * (stay - k.box_level)
    painted = np.sign(np.round(coverage[1] - coverage[0] + beyond, 3))
    known = _CERTAIN * (painted - beyond**2)
    gap = graph.touching.distances(UNREACHED * ~inside[None], graph.spans)[0]
    around, belief = beyond / (1 + k.box_near * gap), inside * expit(3 * prior + known)
    for _ in range(k.box_rounds):
        examples = np.array([around + k.box_relearn * (1 - belief) * inside, belief]) * mesh.sizes
        background, found = Appearance.fit(mesh.features, examples, k).predict(mesh.features, k)
        gain = k.box_likelihood * (found - background) + prior + k.box_bias + known
        belief = min_cut(gain, graph.touching, k.box_smoothing * graph.pairwise)
        if not belief.any():  # The user says that there is an object.
            belief = inside & (gain >= np.median(gain[inside]))
        belief = belief.astype(float)
    edges = graph.touching.edges
    core = np.ones(len(mesh), bool)
    core[edges.compress(np.not_equal(*belief.take(edges)), axis=1)] = False
    sources = np.array([1 - belief, belief]) * (core | (k.box_sources > 0))
    return Evidence(sources, np.array([0 * gain, k.box_out * (2 * belief - 1)]))
