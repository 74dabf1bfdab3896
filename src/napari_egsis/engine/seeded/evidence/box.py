"""A box or a loop as evidence: the object is inside, and only the outside is known.

The first guess is where a particle would stay long before it leaves the box. Each round then
learns what both sides look like and cuts the graph again, as GrabCut does (Rother et al., 2004).
If the object then is much farther from one side than from another, the rounds are repeated
with cuts that reach that side.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import Adjacency
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.graph.mincut import min_cut
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.engine.seeded.evidence.appearance import Appearance, Features, normalised
from napari_egsis.engine.seeded.evidence.evidence import Evidence
from napari_egsis.engine.seeded.evidence.strokes import Strokes
from napari_egsis.engine.seeded.rag import RegionGraph

_CERTAIN = 1000.0
_ROUNDS = 3
_PRIOR_ROUND = 1
"""In this round the prior is computed again, without births on what looks like background."""
_BIASES = (0, *(2.0**power for power in range(-1, 10)))
"""Log-odds that are tried in turn. All are below `_CERTAIN`, so the outside is never chosen."""
_ESCAPE_ODDS = -2.5
"""The log-odds of the object at a vertex from which a particle leaves the box at once."""
_STAY_QUANTILE = 0.8
"""A vertex where particles stay longer than this quantile is guessed to be the object's."""
_MAX_GAP = 0.25
"""An object's gaps to the sides should differ by at most this share of the box's extent."""
_DISTINCT = 0.45
"""A part that closes a gap is kept if over this share of its colors differs from the ground's."""


def box_evidence(box: Array, strokes: Strokes, rag: RegionGraph, k: Constants) -> Evidence:
    """Estimate the object, class 1, in a box. `strokes` has background, class 0, outside it."""
    graph, view = rag.graph, rag.view
    _, superpixels, sizes = view.superpixels.count((~box).astype(np.uint16))
    beyond = np.bincount(view.groups.take(superpixels), sizes, len(rag)) / rag.sizes
    coverage = strokes.votes(view.groups, len(rag)) / rag.sizes
    inside = (beyond < min(0.5, beyond.max())) | (beyond == beyond.min())
    painted = np.sign(np.round(coverage[1] - coverage[0] + beyond, 6))
    known = _CERTAIN * np.where(painted, painted, -1.0 * ~inside) - 30 * beyond**2

    outflow = graph.linked.degrees(graph.affinities) + 10 * coverage[0] + k.box_births

    def enclosure(births: Array) -> Array:
        born = k.box_births * (births * inside)[None]
        stay = steady_state(graph.linked, graph.affinities, outflow, born, 0 * born, 1e-5)[0]
        long_stay = max(np.quantile(stay[inside], _STAY_QUANTILE), 1e-9)
        return _ESCAPE_ODDS * np.maximum(1 - stay / long_stay, 0)

    first_prior, zones = enclosure(inside), _zones(view.centres, inside)
    links = graph.affinities[len(graph.pairwise) :]
    pairwise = k.box_smoothing * np.append(graph.pairwise, links)

    def rounds(suffices: Callable[[Array], bool]) -> Array:
        prior, belief = first_prior, inside * expit(3 * first_prior + known)
        for turn in range(_ROUNDS):
            examples = np.array([beyond + (1 - belief) * inside / 2, belief]) * rag.sizes
            odds = k.box_likelihood * _local_odds(rag.features, examples, zones) + known
            if turn == _PRIOR_ROUND:
                prior = enclosure(expit(odds + prior))
            belief = _least_cut(odds + prior, graph.linked, pairwise, suffices)
        return np.asarray(belief > 0)

    found = rounds(lambda _: True)
    allowed = _MAX_GAP + _gaps(view.centres, found, inside).min()

    def is_tight(chosen: Array) -> bool:
        return bool(_gaps(view.centres, chosen, inside).max() <= allowed)

    if not is_tight(found):
        added = rounds(is_tight) & ~found
        found |= added & _stands_out(rag, added, ~added & ~found)
    return Evidence(1.0 * np.array([~found, found]), fixed=strokes.marks)


def _gaps(centres: Array, chosen: Array, inside: Array) -> Array:
    """How far the `chosen` vertices stop short of each side of the box, as shares of its extent."""
    box, own = centres[inside], centres[chosen & inside]
    if not len(own) or not (extents := np.ptp(box, axis=0)).any():
        return np.zeros(1)
    gaps = np.array([own.min(axis=0) - box.min(axis=0), box.max(axis=0) - own.max(axis=0)])
    return np.asarray(gaps[:, extents > 0] / extents[extents > 0])


def _stands_out(rag: RegionGraph, part: Array, ground: Array) -> bool:
    """Whether a part's colors differ from the ground's, both overall and across its outline.

    A mottled ground differs only across an outline, and a shaded ground only overall.
    """
    ends = np.hstack([edges := rag.graph.touching.edges, edges[::-1]])
    rims = [np.bincount(side, None, len(rag)) for side in ends[:, part[ends[0]] & ground[ends[1]]]]
    weights = normalised(np.array([*rims, part * rag.sizes, ground * rag.sizes]))
    colors = weights @ rag.features.histograms[0].shares
    return bool(np.abs(colors[::2] - colors[1::2]).sum(axis=1).min() / 2 > _DISTINCT)


def _least_cut(
    gain: Array, adjacency: Adjacency, pairwise: Array, suffices: Callable[[Array], bool]
) -> Array:
    """A minimum cut that keeps most of the likely object and `suffices`, by raising its odds."""
    favored = np.maximum(gain, 0)
    for bias in _BIASES:
        chosen = min_cut(gain + bias, adjacency, pairwise)
        if chosen.any() and favored[chosen].sum() >= favored.sum() / 2 and suffices(chosen):
            break
    return chosen.astype(float)


def _zones(centres: Array, inside: Array) -> Array:
    """Soft (zone, vertex) memberships of nine zones: the box's corners, sides and middle."""
    zones = np.ones((1, len(centres)))
    for places in centres.T[-2:]:
        low, high = places[inside].min(), places[inside].max()
        knots = np.clip(2 * (places - low) / max(high - low, 1), 0, 2) - np.arange(3)[:, None]
        zones = (zones[:, None] * np.maximum(1 - np.abs(knots), 0)).reshape(-1, len(centres))
    return zones


def _local_odds(features: Features, examples: Array, zones: Array) -> Array:
    """The object's log-odds, fitted per zone: a color may be background on one side only."""
    odds = np.zeros(zones.shape[1])
    for zone in zones:
        appearance = Appearance.fit(features, examples * (1 + len(zones) * zone))
        background, found = appearance.predict(features)
        odds += zone * (found - background)
    return odds / len(features.histograms)
