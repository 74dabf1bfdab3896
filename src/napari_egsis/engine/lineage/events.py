"""All that may have happened where the first linking is in doubt, with the evidence for each."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.breaks import detours, may_divide
from napari_egsis.engine.lineage.divisions import division_costs
from napari_egsis.engine.lineage.motion import REACH, Motion, batched
from napari_egsis.engine.lineage.pairing import Links, Pairing

PINNED = -100.0
"""The cost of what the user has said."""
_HALF_KNOWN = -6.0
"""The cost of a division of which the user has given the mother and one daughter."""
_DOUBTFUL = 1.5
"""A link is in doubt from this cost on."""
_MARGIN = 2.0
"""An event is weighed if it might come within this cost of the first linking."""
_MISSED_AGAIN = 1.0
"""The cost of each missed frame after the first."""
_GROWN = 1.15
"""A mask that takes in another object grows at least by this factor."""
_GAP, _LONG_GAP = 2, 6
"""A track goes on after at most so many missed frames, or so many if the masks are patchy."""
_COVERED = 3.0
"""The cost of missing an object in a frame in which another lies in its place."""


class Kind(IntEnum):
    LINK = 0
    GAP = 1
    """A link over frames in which the object was missed."""
    DIVISION = 2
    JOIN = 3
    """Two detections become one: two objects meet, or an object's pieces are found as one again."""
    PART = 4
    """The reverse of a join."""
    TRANSFER = 5
    """An object passes from the first of two touching masks to the second."""


class Events(NamedTuple):
    kind: Array
    sources: Array
    targets: Array
    """Both are (event, 2) detections, with -1 where there is no second."""
    costs: Array
    """Without the cost of the kind itself."""

    @classmethod
    def of(
        cls, kind: Array | int, sources: list[Array], targets: list[Array], costs: Array
    ) -> Self:
        none = np.full(len(costs), -1)
        ends = (np.column_stack([*own, none][:2]) for own in (sources, targets))
        return cls(kind + 0 * none, next(ends), next(ends), costs)

    @classmethod
    def joined(cls, *parts: "Events") -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, which: Array) -> Self:
        return type(self)(*(one[which] for one in self))


def possible_events(pairing: Pairing) -> Events:
    """The events that could replace links of the first linking, and the links that they would."""
    motion, links = pairing.motion, pairing.links
    chosen = pairing.after[links.sources] == links.targets
    paid_out, paid_in = pairing.end.copy(), pairing.begin.copy()
    paid_out[links.sources[chosen]] = paid_in[links.targets[chosen]] = links.costs[chosen]
    ends = ((pairing.after < 0) | (paid_out > _DOUBTFUL)) & (pairing.bound < 0)
    starts = (pairing.before < 0) | (paid_in > _DOUBTFUL)
    starts[pairing.bound[pairing.bound >= 0]] = False
    longest_gap = _LONG_GAP if pairing.is_patchy else _GAP
    pairs = [motion.neighbors(ends, starts, n, count=3) for n in range(2, longest_gap + 2)]
    gaps = Links.of(motion, *map(np.concatenate, zip(*pairs, strict=True)))
    gaps = gaps.only((gaps.squares < REACH / 2) & ~gaps.among(detours(pairing, _LONG_GAP), "break"))
    rivals = Events.joined(
        Events.of(
            Kind.GAP, [gaps.sources], [gaps.targets], gaps.costs + _missing(pairing, *gaps[:2])
        ),
        _divisions(
            pairing, Links(*map(np.concatenate, zip(links, gaps, strict=True))), ends, starts
        ),
        _unions(Kind.PART, motion, links.sources, links.targets, starts),
        _unions(Kind.JOIN, motion, links.targets, links.sources, ends),
        _transfers(pairing, ends),
    )
    plain = Events.of(Kind.LINK, [links.sources], [links.targets], links.costs)
    rivals = rivals.only(gains(pairing, rivals, paid_out, paid_in) > -_MARGIN)
    open_out, open_in = np.append(ends, True), np.append(starts, True)  # The last stands for none.
    open_out[rivals.sources], open_in[rivals.targets] = True, True
    # One link further, since an object that loses its partner may take another's.
    near = (open_out[links.sources] | open_in[links.targets]) & ~chosen
    near[near] = gains(pairing, plain.only(near), paid_out, paid_in) > -_MARGIN
    open_out[links.sources[near]], open_in[links.targets[near]] = True, True
    touched = chosen & (open_out[links.sources] | open_in[links.targets])
    open_out[links.sources[touched]], open_in[links.targets[touched]] = True, True
    return Events.joined(rivals, plain.only(open_out[links.sources] & open_in[links.targets]))


def gains(pairing: Pairing, events: Events, paid_out: Array, paid_in: Array) -> Array:
    """A generous guess of what each event saves, if all that it displaces finds its next best."""
    links = pairing.links
    others = links.only(pairing.after[links.sources] != links.targets)
    next_out, next_in = pairing.end.copy(), pairing.begin.copy()
    np.minimum.at(next_out, others.sources, others.costs)
    np.minimum.at(next_in, others.targets, others.costs)
    total = -events.costs
    sides = (
        (events.sources, events.targets, pairing.after, paid_out, next_in),
        (events.targets, events.sources, pairing.before, paid_in, next_out),
    )
    for own, opposite, partners, paid, next_best in sides:
        for end in own.T:
            partner = partners[end]
            within = (partner >= 0) & (opposite == partner[:, None]).any(axis=1)
            displaced = np.where(partner >= 0, next_best[partner], 0)
            total += (end >= 0) * np.where(within, paid[end] / 2, paid[end] - displaced / 2)
    return total


def _missing(pairing: Pairing, sources: Array, targets: Array) -> Array:
    """The cost of the frames that links skip."""
    motion, series = pairing.motion, pairing.motion.series
    missed = series.frame[targets] - series.frame[sources] - 1
    costs = np.where(missed > 0, pairing.fault + _MISSED_AGAIN * (missed - 1), 0)
    times, place = series.frame[sources] + (missed + 1) // 2, motion.objects.place
    order = np.flatnonzero(missed)[np.argsort(times[missed > 0])]
    for own in np.split(order, np.flatnonzero(np.diff(times[order])) + 1) if len(order) else ():
        if len(there := series.of_frame(times[own[0]])):
            middles = (place[sources[own]] + place[targets[own]]) / 2
            gaps, nearest = KDTree(place[there]).query(middles)
            radii = np.maximum(series.radius[there[nearest]], series.radius[sources[own]])
            costs[own] += _COVERED * (gaps < radii)
    return costs


def _divisions(pairing: Pairing, links: Links, ends: Array, starts: Array) -> Events:
    links, pinned = links.only(may_divide(pairing, links)), dict[int, list[int]]()
    for source, target, kind in pairing.rules:
        if kind == "division":
            pinned.setdefault(source, []).append(target)
    mothers, first, second = _sharing(links.sources, links.targets, starts)
    for mother, own in pinned.items():  # With one daughter known, the other is still sought.
        sisters = own[-1:] if len(own) > 1 else links.targets[links.sources == mother]
        more = np.array([(mother, own[0], one) for one in sisters if one != own[0]], int)
        stay = mothers != mother
        mothers, first, second = np.vstack(
            [np.c_[mothers, first, second][stay], more.reshape(-1, 3)]
        ).T
    costs = batched(partial(division_costs, pairing), mothers, first, second)
    costs += np.maximum(*(_missing(pairing, mothers, one) for one in (first, second)))
    costs += PINNED * np.isin(mothers, [mother for mother, own in pinned.items() if own[1:]])
    costs += _HALF_KNOWN * np.isin(mothers, list(pinned))
    return Events.of(Kind.DIVISION, [mothers], [first, second], costs)


def _unions(kind: Kind, motion: Motion, wholes: Array, parts: Array, doubtful: Array) -> Events:
    """Events between a detection and two in an adjacent frame, which together are like it."""
    wholes, first, second = _sharing(wholes, parts, doubtful)
    costs = batched(motion.union_costs, wholes, first, second)
    ends = [wholes], [first, second]
    return Events.of(kind, *(ends if kind == Kind.PART else ends[::-1]), costs)


def _transfers(pairing: Pairing, ends: Array) -> Events:
    """Events in which a mask shrinks and its neighbor grows, while together they stay alike.

    The first linking may have followed either their places or their sizes.
    """
    motion, links, size = pairing.motion, pairing.links, pairing.motion.series.size
    a, b = links.sources, pairing.before[links.targets]
    c, d = pairing.after[a], links.targets
    real = (b >= 0) & (c >= 0) & (a != b) & (ends[a] | ends[b])
    a, b, c, d = a[real], b[real], c[real], d[real]
    found = np.hstack([[a, b, c, d], [a, b, d, c]])
    giving, taking, giver, taker = size[found]
    found = found[:, (giving > _GROWN * giver) & (taker > _GROWN * taking)]

    def costs_of(*own: Array) -> Array:
        return motion.overlay_costs(motion.united(*own[:2]), motion.united(*own[2:]))

    sources, targets, costs = found[:2], found[2:], batched(costs_of, *found)
    return Events.of(Kind.TRANSFER, [*sources], [*targets], costs)


def _sharing(hubs: Array, others: Array, doubtful: Array) -> tuple[Array, Array, Array]:
    """Each two of the `others` that have links to one hub, if either is doubtful, after the hub."""
    wanted = np.isin(hubs, hubs[doubtful[others]])
    order = np.flatnonzero(wanted)[np.argsort(hubs[wanted], kind="stable")]
    hubs, others, found = hubs[order], others[order], [np.zeros((3, 0), int)]
    for apart in range(1, len(hubs)):
        if not (same := hubs[apart:] == hubs[:-apart]).any():
            break
        same &= doubtful[others[apart:]] | doubtful[others[:-apart]]
        found.append(np.array([hubs[apart:][same], others[:-apart][same], others[apart:][same]]))
    hubs, first, second = np.hstack(found)
    return hubs, first, second
