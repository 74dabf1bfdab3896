"""A first linking, one to one and frame by frame, which shows where a closer look is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import SEVERED, LinkKind
from napari_egsis.engine.lineage.motion import REACH, Motion, batched
from napari_egsis.engine.lineage.series import Series

BEGIN, END = 7.5, 5.5
"""The costs of a track that begins or ends in mid-field."""
_ENTER, _LEAVE = 4.0, 2.0
"""The same at the edge of the field."""


class Rule(NamedTuple):
    """A pin, between two detections."""

    source: int
    target: int
    kind: LinkKind


class Links(NamedTuple):
    sources: Array
    targets: Array
    costs: Array
    squares: Array
    """Their squared lengths."""

    @classmethod
    def of(cls, motion: Motion, sources: Array, targets: Array) -> Self:
        return cls(sources, targets, *batched(motion.link_costs, sources, targets))

    def only(self, which: Array) -> Self:
        return type(self)(*(one[which] for one in self))

    def among(self, rules: Sequence[Rule], kind: LinkKind) -> Array:
        """Whether each link is one that a rule of a kind names."""
        named = [rule.source << 32 | rule.target for rule in rules if rule.kind == kind]
        return np.isin(self.sources << 32 | self.targets, named)


@dataclass(frozen=True, eq=False)
class Pairing:
    motion: Motion
    rules: Sequence[Rule]
    links: Links
    """The possible links between successive frames."""
    before: Array
    after: Array
    """The detection that each one is linked to, or -1."""
    bound: Array
    """The same as `after`, for the links that the user has fixed."""
    begin: Array
    end: Array
    """What it costs to begin or end a track with each detection."""

    @classmethod
    def of(cls, series: Series, rules: Sequence[Rule]) -> Self:
        """Link twice: the first links give the velocities and the spreads for the second."""
        motion, bound = Motion.first_guess(series), _bound(series, rules)
        begin, end = edge_costs(motion)
        free_starts = np.ones(len(series), bool)
        free_starts[bound[bound >= 0]] = False
        links = Links.of(motion, *motion.neighbors(bound < 0, free_starts, 1))
        links = links.only((links.squares < 1.5 * REACH) & ~links.among(rules, "break"))
        after = np.maximum(_matched(series, links, end, begin), bound)
        motion = motion.fitted(*successive(series, after))
        links = Links.of(motion, *links[:2])
        links = links.only(links.squares < REACH)
        after = np.maximum(_matched(series, links, end, begin), bound)
        return cls(motion, rules, links, inverse(after), after, bound, begin, end)

    @cached_property
    def lost(self) -> int:
        """How many tracks end in mid-field."""
        return int(np.count_nonzero((self.after < 0) & (self.end > END - 1.5)))

    @property
    def is_patchy(self) -> bool:
        """Whether objects vanish so often that the masks must be missing them."""
        return self.lost > 5 + 0.005 * len(self.after)

    @property
    def fault(self) -> float:
        """The cost of a faulty mask, by how often a track ends in mid-field."""
        return float(np.clip(-np.log((self.lost + 1) / (len(self.after) + 50)), 2.5, 5.5))


def inverse(after: Array) -> Array:
    before = np.full(len(after), -1)
    before[after[after >= 0]] = np.flatnonzero(after >= 0)
    return before


def successive(series: Series, after: Array) -> tuple[Array, Array]:
    """The sources and targets of the links that skip no frame."""
    sources = np.flatnonzero((after >= 0) & (series.frame[after] == series.frame + 1))
    return sources, after[sources]


def chained(series: Series) -> Array:
    """For each detection, the next one that has the same given id, or -1."""
    after, own = np.full(len(series), -1), np.flatnonzero(series.given)
    own = own[np.argsort(series.given[own], kind="stable")]
    same = series.given[own[1:]] == series.given[own[:-1]]
    after[own[:-1][same]] = own[1:][same]
    return after


def edge_costs(motion: Motion) -> tuple[Array, Array]:
    """The costs of beginning and of ending with each detection.

    Both are lower if it could be outside the field one frame away, and 0 at the sequence's ends.
    """
    series, costs = motion.series, []
    extent = (np.multiply(series.shape, series.spacing) - series.spacing)[-2:]
    for step, usual, edge in ((-1, BEGIN, _ENTER), (1, END, _LEAVE)):
        beside = series.frame + step
        there = (motion.objects.place + motion.stage[beside.clip(0, series.length - 1)])[:, -2:]
        room = np.minimum(there, extent - there).min(axis=1)
        reach = series.radius / 3 + 3 * motion.step
        clear = np.clip((room - series.radius) / reach, 0, 1) * ~series.cut
        # Some programs drop what touches the edge, though it takes a while to leave.
        inside = np.maximum(clear, 0.6 * np.clip(room / reach - 0.5, 0, 1))
        costs.append((edge + (usual - edge) * inside) * (beside >= 0) * (beside < series.length))
    return costs[0], costs[1]


def _bound(series: Series, rules: Sequence[Rule]) -> Array:
    """The links within accepted tracks, and the pinned ones. A later pin overrules an earlier."""
    after = chained(series)
    for source, target, kind in rules:
        if kind not in SEVERED:
            after[source], after[after == target] = -1, -1
        if kind == "link":
            after[source] = target
    return after


def _matched(series: Series, links: Links, end: Array, begin: Array) -> Array:
    """The cheapest links that use each detection once, as the target of each source or -1."""
    after = np.full(len(series), -1)
    gains = links.costs.astype(float) - end[links.sources] - begin[links.targets]
    order = np.flatnonzero(gains < 0)
    order = order[np.argsort(series.frame[links.sources[order]], kind="stable")]
    for own in np.split(order, np.flatnonzero(np.diff(series.frame[links.sources[order]])) + 1):
        if len(own):
            sources, rows = np.unique(links.sources[own], return_inverse=True)
            targets, columns = np.unique(links.targets[own], return_inverse=True)
            spare = np.arange(len(sources))  # Each source has a column for having no target.
            weights = np.append(gains[own], 0 * spare) + 1 - gains[own].min()
            cells = np.append(rows, spare), np.append(columns, spare + len(targets))
            graph = sparse.csr_array((weights, np.array(cells, np.int32)))
            rows, columns = min_weight_full_bipartite_matching(graph)
            real = columns < len(targets)
            after[sources[rows[real]]] = targets[columns[real]]
    return after
