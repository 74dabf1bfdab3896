"""Rank the places where a lineage is likeliest to be wrong."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.divisions import division_costs
from napari_egsis.engine.lineage.motion import REACH, Motion
from napari_egsis.engine.lineage.pairing import (
    BEGIN,
    END,
    Links,
    Pairing,
    Rule,
    chained,
    edge_costs,
    inverse,
    successive,
)
from napari_egsis.engine.lineage.series import Series

Reason = Literal["begins", "ends", "divides", "jumps", "contested", "skips"]
_LOOK_AROUND = 4
"""A loose end's partner is sought up to so many frames away."""


class Suspect(NamedTuple):
    score: float
    """Roughly the log-odds of an error, plus 4."""
    reason: Reason
    detection: int
    others: tuple[int, ...]
    """The detections in other frames that it is linked to, or could be."""


def suspects_in(series: Series, mothers: Mapping[int, int], rules: Sequence[Rule]) -> list[Suspect]:
    """The likeliest error first. The series' given ids are the tracks, and `mothers` theirs.

    What the user has pinned is left out.
    """
    after, every = chained(series), np.ones(len(series), bool)
    motion = Motion.first_guess(series).fitted(*successive(series, after))
    links = Links.of(motion, *motion.neighbors(every, every, 1))
    links = links.only(links.squares < REACH)
    pairing = Pairing(motion, rules, links, inverse(after), after, after, *edge_costs(motion))
    lasts = dict(zip(series.given[after < 0].tolist(), np.flatnonzero(after < 0), strict=True))
    daughters: dict[int, list[int]] = {}
    for first in np.flatnonzero(pairing.before < 0).tolist():
        if (mother := mothers.get(int(series.given[first]))) in lasts:
            daughters.setdefault(int(lasts[mother]), []).append(first)
    ends, starts = after < 0, pairing.before < 0
    ends[list(daughters)], starts[[one for own in daughters.values() for one in own]] = False, False
    found = [
        *_loose_ends(pairing, ends, starts),
        *_divisions(pairing, daughters),
        *_links(pairing, ends, starts),
    ]
    sources, targets = {rule.source for rule in rules}, {rule.target for rule in rules}
    return [
        one
        for one in sorted(found, key=lambda one: -one.score)
        if one.detection not in (sources if one.reason in ("ends", "divides") else targets)
    ]


def _loose_ends(pairing: Pairing, ends: Array, starts: Array) -> list[Suspect]:
    """A cell may die in mid-field, but hardly appear there. A partner nearby is suspect."""
    motion, found = pairing.motion, []
    pairs = [motion.neighbors(ends, starts, n, count=2) for n in range(1, _LOOK_AROUND + 1)]
    pairs.append(motion.neighbors(~ends, starts & (pairing.begin > 0), 1, count=1, mutual=True))
    links = Links.of(motion, *map(np.concatenate, zip(*pairs, strict=True)))
    links = links.only(np.argsort(-links.costs))
    links = links.only(links.squares < 2 * REACH)
    sides: tuple[tuple[Reason, Array, Array, Array, Array], ...] = (
        ("begins", starts, pairing.begin - BEGIN + 4, links.targets, links.sources),
        ("ends", ends, pairing.end - END + 2.5, links.sources, links.targets),
    )
    for reason, loose, scores, own, others in sides:
        partners, costs = np.full(len(loose), -1), np.full(len(loose), np.inf)
        partners[own], costs[own] = others, links.costs
        scores = scores + np.clip(2.5 - costs / 6, 0, 2.5)
        inside = (pairing.begin if reason == "begins" else pairing.end) > 0
        for n in np.flatnonzero(loose & inside & (scores > 0)).tolist():
            found.append(
                Suspect(float(scores[n]), reason, n, (partners[n],) * int(partners[n] >= 0))
            )
    return found


def _divisions(pairing: Pairing, daughters: Mapping[int, list[int]]) -> list[Suspect]:
    trios = np.array([[one, *own[:2]] for one, own in daughters.items() if own[1:]], int).reshape(
        -1, 3
    )
    frames = pairing.motion.series.frame[trios]
    scores = 1.5 + division_costs(pairing, *trios.T) / 2 + (frames.max(axis=1) > frames[:, 0] + 1)
    own = zip(scores.clip(max=6).tolist(), trios.tolist(), strict=True)
    return [Suspect(score, "divides", mother, tuple(two)) for score, (mother, *two) in own]


def _links(pairing: Pairing, ends: Array, starts: Array) -> list[Suspect]:
    """A link is suspect by how little it would cost to break it, or to exchange partners."""
    motion, before, after = pairing.motion, pairing.before, pairing.after
    begin, end = pairing.begin, pairing.end
    own = Links.of(motion, sources := np.flatnonzero(after >= 0), after[sources])
    paid = np.zeros(len(after))
    paid[own.targets] = own.costs
    rivals = pairing.links.only(after[pairing.links.sources] != pairing.links.targets)
    left, taken = after[rivals.sources], before[rivals.targets]
    extra = rivals.costs - np.where(
        left >= 0, paid[left], end[rivals.sources] * ends[rivals.sources]
    )
    extra -= np.where(
        taken >= 0, paid[rivals.targets], begin[rivals.targets] * starts[rivals.targets]
    )
    rest = begin[left] * (left >= 0) + end[taken] * (taken >= 0)
    both = (left >= 0) & (taken >= 0) & (extra < BEGIN + END)
    both[both] = motion.series.frame[left[both]] > motion.series.frame[taken[both]]
    rest[both] = np.minimum(rest[both], Links.of(motion, taken[both], left[both]).costs)
    margins = np.full(len(after) + 1, np.inf)  # The last stands for no link.
    np.minimum.at(margins, left, extra + rest)
    skipped = motion.series.frame[own.targets] - motion.series.frame[own.sources] - 1
    scores: dict[Reason, Array] = {
        "contested": 4 - margins[own.targets] / 2,
        "jumps": own.costs / 2 - 1.5,
        "skips": np.where(skipped > 0, 2.5 + np.minimum(skipped, 3) / 2, 0),
    }
    table = np.array(list(scores.values())).clip(max=6)
    return [
        Suspect(
            float(table[:, n].max()),
            list(scores)[table[:, n].argmax()],
            own.targets[n],
            (own.sources[n],),
        )
        for n in np.flatnonzero(table.max(axis=0) > 0)
    ]
