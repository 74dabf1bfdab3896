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
from napari_egsis.engine.evidence.strokes import Strokes
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.mesh import Mesh

_CERTAIN = 1000.0
_ROUNDS = 3
_BRIEF = -3.0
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
    born = k.box_births * inside[None]
    stay = steady_state(graph.linked, graph.affinities, outflow, born, 0 * born, 1e-5)[0]
    prior = _BRIEF * np.maximum(1 - stay / max(np.quantile(stay[inside], _LONG), 1e-9), 0)
    belief = inside * expit(3 * prior + known)
    for _ in range(_ROUNDS):
        examples = np.array([beyond + (1 - belief) * inside / 2, belief]) * mesh.sizes
        background, found = Appearance.fit(mesh.features, examples).predict(mesh.features)
        gain = k.box_likelihood * (found - background) / len(mesh.features.mixtures) + prior + known
        chosen = min_cut(gain, graph.touching, k.box_smoothing * graph.pairwise)
        if not chosen.any():  # The user says that there is an object.
            chosen = inside & (gain >= np.median(gain[inside]))
        belief = chosen.astype(float)
    return Evidence(np.array([1 - belief, belief]), fixed=strokes.marks)
