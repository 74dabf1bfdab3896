"""Find the object inside a box or a loop, where only the outside is known.

The first guess is what lies behind strong edges. Each round then learns what both sides look
like and cuts the graph again, as GrabCut does (Rother et al., 2004).
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from napari_egsis.engine.appearance import Appearance
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.graph import Graph
from napari_egsis.engine.mincut import min_cut
from napari_egsis.engine.spread import Spread
from napari_egsis.engine.steady import steady_state
from napari_egsis.engine.tuning import Tuning

_CERTAIN = 30.0
_ROUNDS = 4
_SMALLEST_PART = 0.35
"""Of the largest."""


def estimate_object(
    graph: Graph, appearance: Appearance, coverage: Array, beyond: Array, t: Tuning
) -> Spread:
    """`beyond` is the share of each superpixel that lies outside; `coverage` includes it."""
    outside = beyond >= min(0.5, beyond.max())
    inside = ~outside | (beyond == beyond.min())
    lengths = graph.unlikeness**t.path_power + t.path_floor * graph.spans
    enclosure = _relative(graph.touching.distances(outside, lengths), inside)
    # How long a particle born on each vertex wanders before it leaves the box.
    outflow = graph.linked.degrees(graph.weights) + 10 * coverage[0] + t.box_leak
    stay = steady_state(graph.linked, graph.weights, outflow, t.box_leak * inside, 0 * beyond, 1e-5)
    prior = t.box_enclosure * (enclosure - t.box_level)
    prior += t.box_stay * (_relative(stay, inside) - t.box_level)
    painted = coverage - [[1], [0]] * beyond
    fixed = _CERTAIN * (np.sign(np.round(painted[1] - painted[0], 3)) - beyond**2)
    around = beyond / (1 + t.box_near * graph.touching.distances(inside, graph.spans))
    belief = inside * expit(3 * prior + fixed)
    for _ in range(_ROUNDS):
        holdings = np.array([around + t.box_relearn * (1 - belief) * inside, belief])
        evidence, looks = appearance.learn(holdings, t)
        gain = t.box_looks * (looks[1] - looks[0]) + prior + t.box_bias + fixed
        chosen = min_cut(gain, graph.touching.edges, t.box_smoothing * graph.cut_costs)
        if not chosen.any():  # The user says that there is an object.
            chosen = inside & (gain >= np.median(gain[inside]))
        belief = _main_parts(graph, chosen, fixed > 0).astype(float)
    scores = np.clip(gain, -3, 3) / 2 + 2 * belief - 1
    return Spread(belief.astype(np.uint16), np.array([0 * scores, scores]), evidence)


def _relative(values: Array, inside: Array) -> Array:
    return np.minimum(values / max(np.quantile(values[inside], 0.8), 1e-9), 1)


def _main_parts(graph: Graph, chosen: Array, painted: Array) -> Array:
    """Drop the unpainted parts that are small beside the largest."""
    ends = graph.touching.edges[:, chosen[graph.touching.edges].all(axis=0)]
    joined = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(chosen),) * 2)
    part = connected_components(joined, directed=False)[1]
    sizes = np.bincount(part, chosen)
    return np.asarray(
        chosen & ((sizes >= _SMALLEST_PART * sizes.max()) | (np.bincount(part, painted) > 0))[part]
    )
