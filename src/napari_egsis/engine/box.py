"""Find the object inside a box or a loop, where only the outside is known.

The first guess is what lies deep inside, behind strong edges. Each round then learns what both
sides look like and cuts the graph again, as GrabCut does (Rother et al., 2004).
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_egsis.engine.appearance import Appearance
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.graph import Graph
from napari_egsis.engine.mincut import min_cut
from napari_egsis.engine.spread import Spread
from napari_egsis.engine.steady import steady_state
from napari_egsis.engine.tuning import Tuning

_CERTAIN = 30.0


def estimate_object(
    graph: Graph, appearance: Appearance, coverage: Array, beyond: Array, t: Tuning
) -> Spread:
    """`beyond` is the share of each superpixel that lies outside; `coverage` includes it."""
    outside = beyond >= min(0.5, beyond.max())
    inside = ~outside | (beyond == beyond.min())
    depth = _relative(graph.touching.distances(outside, graph.spans), inside)
    lengths = graph.unlikeness**t.box_power + t.box_floor * graph.spans
    enclosure = _relative(graph.touching.distances(outside, lengths), inside)
    # How long a particle born on each vertex wanders before it leaves the box.
    leaks = 10 * coverage[0] + t.box_leak
    outflow = graph.linked.degrees(graph.weights) + leaks
    stay = steady_state(graph.linked, graph.weights, outflow, t.box_leak * inside, 0 * depth, 1e-5)
    prior = (
        t.box_centre * depth + t.box_enclosure * enclosure + t.box_stay * _relative(stay, inside)
    )
    prior -= t.box_level * (t.box_centre + t.box_enclosure + t.box_stay)
    painted = coverage - [[1], [0]] * beyond
    fixed = _CERTAIN * (np.sign(np.round(painted[1] - painted[0], 3)) - beyond**2)
    around = beyond / (1 + t.box_near * graph.touching.distances(inside, graph.spans))
    cut = (
        t.box_smoothing
        * graph.borders
        * (np.exp(-graph.unlikeness / t.box_width) + t.box_cut_floor)
    )
    belief = inside / (1 + np.exp(-np.clip(t.box_sharp * prior + fixed, -30, 30)))
    for _ in range(t.box_rounds):
        holdings = np.array([around + t.box_relearn * (1 - belief) * inside, belief])
        evidence, looks = appearance.learn(holdings, t)
        gain = (
            t.box_looks * np.clip(looks[1] - looks[0], -t.box_cap, t.box_cap)
            + prior
            + t.box_bias
            + fixed
        )
        chosen = min_cut(gain, graph.touching.edges, cut)
        if not chosen.any():  # The user says that there is an object.
            chosen = inside & (gain >= np.median(gain[inside]))
        chosen = _main_parts(graph, chosen, fixed > 0, t.box_keep)
        belief = t.box_memory * belief + (1 - t.box_memory) * chosen
    scores = t.box_margin * (np.clip(gain, -3, 3) + np.where(chosen, 2, -2))
    return Spread(chosen.astype(np.uint16), np.array([0 * scores, scores]), evidence)


def _relative(values: Array, inside: Array) -> Array:
    return np.minimum(values / max(np.quantile(values[inside], 0.8), 1e-9), 1)


def _main_parts(graph: Graph, chosen: Array, painted: Array, share: float) -> Array:
    """Drop the unpainted parts that are smaller than `share` of the largest."""
    ends = graph.touching.edges[:, chosen[graph.touching.edges].all(axis=0)]
    joined = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(chosen),) * 2)
    part = connected_components(joined, directed=False)[1]
    sizes = np.bincount(part, chosen)
    return np.asarray(
        chosen & ((sizes >= share * sizes.max()) | (np.bincount(part, painted) > 0))[part]
    )
