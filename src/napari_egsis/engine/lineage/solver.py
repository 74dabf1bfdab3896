"""Choose the events that best explain the whole sequence, by an integer program.

Detections whose links nothing contests form tracklets. Each tracklet holds a number of objects:
none if it is false or a fragment, and several if they have met in one blob. Every event keeps those
numbers in balance. This joins Bise et al., "Reliable cell tracking by global data association",
2011, with Schiegg et al., "Conservation tracking", 2013.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.events import PINNED, Events, Kind
from napari_egsis.engine.lineage.pairing import BEGIN, END, Pairing

_STATES = 4
"""A tracklet holds fewer objects than this."""
_FALSE, _FALSE_AGAIN = 2.5, 1.2
"""The cost of a false object beyond that of a fault, and of each frame of one or of a fragment."""
_SMALLER_PIECE = 0.05
"""Half the size lowers that cost by this much, so the larger of two pieces keeps their id."""
_UNSEEN_MEETING = 4.0
"""The cost of a blob whose objects were not seen to meet, or to part."""
_FORMS: dict[Kind, list[tuple[tuple[int, ...], tuple[int, ...], float, bool]]] = {
    Kind.LINK: [((n,), (n,), 0.0, False) for n in range(_STATES)],
    Kind.GAP: [((1,), (1,), 0.0, False)],
    Kind.DIVISION: [((1,), (1, 1), 3.0, False)],
    Kind.JOIN: [
        *(((a, b), (a + b,), 0.0, True) for a, b in ((1, 1), (1, 2), (2, 1))),
        *(((a, b), (1,), 2.0, False) for a, b in ((1, 0), (0, 1))),
    ],
    Kind.PART: [
        *(((a + b,), (a, b), 2.0, False) for a, b in ((1, 1), (1, 2), (2, 1))),
        *(((1,), (a, b), 2.0, True) for a, b in ((1, 0), (0, 1))),
    ],
    Kind.TRANSFER: [((a + 1, b), (a, b + 1), 3.0, True) for a in (1, 2) for b in (1, 2)],
}
"""Each kind's forms: the numbers of objects before and after, the cost, and if a fault begins."""
_HOPELESS = 2 * (BEGIN + END)
_SHORTEST_CYCLE = 3
"""No cell divides within fewer frames of its birth."""
_AT_ONCE, _AHEAD = 8000, 10
"""A long sequence is solved so many choices at a time, while looking so many frames ahead."""
_WHOLE = 1e-6
"""A share that is this close to 0 or 1 is decided."""
_FREED = 2
"""The choices within so many tracklets of an undecided one are decided again."""


@dataclass(frozen=True, eq=False)
class Tracklets:
    of: Array
    """The tracklet of each detection. They are numbered in the order of their first frames."""
    first: Array
    last: Array
    """The first and the last detection of each."""

    @classmethod
    def apart_from(cls, pairing: Pairing, events: Events) -> Self:
        """The chains of the first linking, cut wherever an event has an end."""
        series, before = pairing.motion.series, pairing.before.copy()
        before[events.targets[events.targets >= 0]] = -1
        before[np.isin(before, events.sources)] = -1
        first, of = np.flatnonzero(before < 0), np.cumsum(before < 0) - 1
        for own in map(series.of_frame, range(series.length)):
            of[own] = np.where(before[own] < 0, of[own], of[before[own]])
        last = np.zeros(len(first), int)
        np.maximum.at(last, of, np.arange(len(of)))
        return cls(of, first, last)


class Solution(NamedTuple):
    tracklets: Tracklets
    counts: Array
    """How many objects each tracklet holds."""
    events: Events


class _Choices(NamedTuple):
    """The columns of the program. Tracklets and states are (choice, 2), with -1 for none."""

    event: Array
    sources: Array
    source_states: Array
    targets: Array
    target_states: Array
    costs: Array


def solve(pairing: Pairing, events: Events, tick: Callable[[float], None]) -> Solution:
    tracklets, frame = Tracklets.apart_from(pairing, events), pairing.motion.series.frame
    choices = _choices(pairing, tracklets, events)
    ends, starts = frame[tracklets.last], frame[tracklets.first]
    leaves = choices.sources[:, 0] >= 0
    times = np.where(leaves, ends[choices.sources[:, 0]], starts[choices.targets[:, 0]] - 1)
    order = np.argsort(times, kind="stable")
    choices, times = _Choices(*(one[order] for one in choices)), times[order]
    divides = np.append(events.kind, -1)[choices.event] == Kind.DIVISION
    divides &= choices.costs > PINNED / 2
    program = _program(choices, divides, ends - starts + 1 < _SHORTEST_CYCLE)
    taken = _in_windows(*program, choices.costs, times, tick)
    counts, arriving = np.ones(len(ends), int), choices.targets[taken] >= 0
    counts[choices.targets[taken][arriving]] = choices.target_states[taken][arriving]
    return Solution(tracklets, counts, events.only(choices.event[taken & (choices.event >= 0)]))


def _state_costs(pairing: Pairing, tracklets: Tracklets, events: Events) -> Array:
    """The cost of each number of objects in each tracklet. A blob should be larger than most."""
    series, of = pairing.motion.series, tracklets.of
    large = np.zeros(len(series))
    for kind in np.unique(series.kind):
        own = series.kind == kind
        large[own] = np.log2(series.size[own] / np.median(series.size[own]))
    costs = np.zeros((len(tracklets.first), _STATES))
    costs[:, 0] = np.bincount(of, _FALSE_AGAIN + _SMALLER_PIECE * large.clip(-2, 2))
    for count in range(2, _STATES):
        costs[:, count] = np.bincount(of, np.clip(1.5 * (np.log2(count) - 0.2 - large), 0.03, 1.5))
    near = np.zeros(len(costs) + 1, bool)
    near[of[events.targets[events.kind == Kind.JOIN, 0]]] = True
    near[of[events.sources[events.kind == Kind.PART, 0]]] = True
    transfers = events.only(events.kind == Kind.TRANSFER)
    near[of[transfers.sources[:, 0]]] = near[of[transfers.targets[:, 1]]] = True
    links = events.only(events.kind == Kind.LINK)
    for _ in range(3):
        near[of[links.targets[near[of[links.sources[:, 0]]], 0]]] = True
    costs[~near[:-1], 2:] = np.inf
    firm = series.firm.copy()
    firm[[end for rule in pairing.rules for end in rule[:2]]] = True
    costs[of[firm], 0] = costs[of[firm], 2:] = np.inf
    return costs


def _choices(pairing: Pairing, tracklets: Tracklets, events: Events) -> _Choices:
    """Every form of every event, and every way to begin and to end. A state is paid on arrival."""
    states, parts = _state_costs(pairing, tracklets, events), []
    states = np.vstack([np.where(states < _HOPELESS, states, np.inf), np.zeros(_STATES)])
    of, every = np.append(tracklets.of, -1), np.arange(len(tracklets.first))

    def add(
        event: Array, sources: Array, targets: Array, *form: tuple[int, ...], cost: Array
    ) -> None:
        before, after = (np.broadcast_to([*own, 0, 0][:2], sources.shape) for own in form)
        cost = cost + states[targets, after].sum(axis=1)
        possible = np.isfinite(cost + states[sources, before].sum(axis=1))
        parts.append([one[possible] for one in (event, sources, before, targets, after, cost)])

    for kind, forms in _FORMS.items():
        own = np.flatnonzero(events.kind == kind)
        for before, after, cost, faulty in forms:
            ends = of[events.sources[own]], of[events.targets[own]]
            add(own, *ends, before, after, cost=events.costs[own] + cost + faulty * pairing.fault)
    none, alone = np.full((len(every), 2), -1), np.column_stack([every, 0 * every - 1])
    begin, end = pairing.begin[tracklets.first], pairing.end[tracklets.last]
    for count in range(_STATES):
        unseen = _UNSEEN_MEETING * max(count - 1, 0)
        add(
            none[:, 0],
            none,
            alone,
            (),
            (count,),
            cost=count * begin + unseen + (_FALSE + pairing.fault) * (not count),
        )
        add(none[:, 0], alone, none, (count,), (), cost=max(count, 0.3) * end + unseen / 2)
    return _Choices(*map(np.concatenate, zip(*parts, strict=True)))


def _program(
    choices: _Choices, divides: Array, brief: Array
) -> tuple[sparse.csc_array, Array, Array]:
    """The constraints with their lower and upper bounds.

    Each tracklet arrives once, leaves in the state that it arrived in and, if it is brief, is not
    both a daughter and a mother.
    """
    rows, columns, values, width = [], [], [], _STATES + 2
    sides = (
        (choices.targets, choices.target_states, 1),
        (choices.sources, choices.source_states, -1),
    )
    for tracklets, states, sign in sides:
        column, side = np.nonzero(tracklets >= 0)
        own = tracklets[column, side]
        short = divides[column] & brief[own]
        for where, row, value in ((..., states[column, side], sign), (short, _STATES + 1, 1)) + (
            ((..., _STATES, 1),) * (sign > 0)
        ):
            rows.append((own * width + row)[where])
            columns.append(column[where])
            values.append(np.full(len(rows[-1]), value, np.float32))
    cells = np.concatenate(rows), np.concatenate(columns)
    shape = len(brief) * width, len(divides)
    lower, upper = (np.tile([0.0] * _STATES + [1, last], len(brief)) for last in (0, 1))
    return sparse.csc_array((np.concatenate(values), cells), shape), lower, upper


def _in_windows(
    matrix: sparse.csc_array,
    lower: Array,
    upper: Array,
    costs: Array,
    times: Array,
    tick: Callable[[float], None],
) -> Array:
    """Solve for the choices in the order of their `times`, so that the work grows linearly."""
    taken, start, lower, upper = np.zeros(len(costs), bool), 0, lower.copy(), upper.copy()
    latest = np.zeros(len(lower), int)
    np.maximum.at(latest, matrix.indices, np.repeat(np.arange(len(costs)), np.diff(matrix.indptr)))
    while start < len(costs):
        tick(start / len(costs))
        time = max(times[min(start + _AT_ONCE, len(costs) - 1)], times[start] + 2 * _AHEAD)
        stop, horizon = times.searchsorted([time, time + _AHEAD], "right")
        stop = horizon if horizon == len(costs) else stop
        part = matrix[:, start:horizon]
        rows, own = np.unique(part.indices, return_inverse=True)
        part = sparse.csc_array((part.data, own, part.indptr), (len(rows), horizon - start))
        # A row with later choices is not complete, and a state's balance then says nothing.
        later, balance = latest[rows] >= horizon, rows % (_STATES + 2) < _STATES
        bounds = (
            np.where(later, -np.inf, lower[rows]),
            np.where(later & balance, np.inf, upper[rows]),
        )
        best = _cheapest(part, *bounds, costs[start:horizon], rows // (_STATES + 2))
        taken[start:stop] = best[: stop - start]
        used = part[:, : stop - start] @ taken[start:stop]
        lower[rows] -= used
        upper[rows] -= used
        start = stop
    return taken


def _cheapest(
    matrix: sparse.csc_array, lower: Array, upper: Array, costs: Array, tracklets: Array
) -> Array:
    """Which choices to take. Each row of the constraints belongs to one of the `tracklets`.

    The linear relaxation decides nearly all. The integer program would take minutes in a crowded
    field, so it gets only the tracklets around the choices that the relaxation takes in part.
    """
    relaxed = LinearConstraint(matrix, lower, upper)
    shares = milp(costs, bounds=Bounds(0, 1), constraints=relaxed, options={"presolve": False}).x
    taken, loose, touches = shares > 0.5, np.abs(shares - 0.5) < 0.5 - _WHOLE, abs(matrix)
    if not loose.any():
        return np.asarray(taken)

    def rows_beside(choices: Array) -> Array:
        return np.isin(tracklets, tracklets[touches @ choices > 0])

    for _ in range(_FREED):
        loose = (rows_beside(loose) @ touches > 0) & (shares > _WHOLE)
    rows, taken = rows_beside(loose), taken & ~loose
    free, used = (~rows @ touches == 0) & ~taken, matrix @ taken
    rest = LinearConstraint(matrix[:, free][rows], (lower - used)[rows], (upper - used)[rows])
    taken[free] = milp(costs[free], integrality=1, bounds=Bounds(0, 1), constraints=rest).x > 0.5
    return np.asarray(taken)
