"""The tracks that the chosen events make, with the labels that show them."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.lineage.blobs import Member, leaving_cost, split, unseen_members
from napari_egsis.engine.lineage.events import Kind
from napari_egsis.engine.lineage.pairing import END, Pairing
from napari_egsis.engine.lineage.solver import Solution
from napari_egsis.engine.tracking.shapes import ObjectMask

_DYING = 6
"""The pieces of a dead cell last fewer frames than this."""


class Tracks:
    """Tracks count from 1 in the order in which they begin. Mending may change them."""

    def __init__(self, pairing: Pairing, solution: Solution) -> None:
        self._pairing, self._solution, self.series = pairing, solution, pairing.motion.series
        self.mothers, self.kinds = [0], [0]
        """The mother and the class of each track. The classes come last, from `number`."""
        self.unrelated = pairing.motion.is_random
        self.false = set[int]()
        """The tracks that hold no object."""
        self.hosts: dict[int, list[int]] = defaultdict(list)
        """For a false track that is a fragment, the tracks that it split off and went back to."""
        self.patches: dict[int, list[tuple[int, ObjectMask]]] = defaultdict(list)
        """For each frame, masks with their tracks, which lie on top of its detections."""
        self.estimated = set[ObjectMask]()
        """The patches that are copies of another frame's mask."""
        self._blob_kinds: dict[tuple[int, int], int] = {}
        self._members: dict[int, list[Member]] = {}
        tracklets, events = solution.tracklets, solution.events
        arrivals = np.full(len(tracklets.first), -1)
        event, side = np.nonzero(events.targets >= 0)
        arrivals[tracklets.of[events.targets[event, side]]] = event
        self._tracks = np.zeros(len(arrivals), int)
        for tracklet, event in enumerate(arrivals.tolist()):
            self._follow(tracklet, event)
        self.of = self._tracks[tracklets.of]
        """The track of each detection. It is 0 for a blob, which is covered by patches."""

    def labels(self, time: int, window: Window | None = None) -> Array:
        """The track of each pixel of a frame."""
        series, own = self.series, self.series.of_frame(time)
        lookup = np.zeros(series.label[own].max(initial=0) + 1, np.uint32)
        lookup[series.label[own]] = self.of[own]
        labels = lookup.take(series.labels[time].read(window))
        starts, stops = (window.starts, window.stops) if window else ((), ())
        for track, patch in self.patches.get(time, ()):
            if not window:
                patch.paint(labels, track)
            elif patch.window.starts[-1] < stops[-1] and starts[-1] < patch.window.stops[-1]:
                labels[patch.within(window)] = track
        return labels

    def spans(self) -> tuple[Array, Array, Array]:
        """The first and the last frame of each track, and its number of detections and patches."""
        (tracks, frames, _), count = self._entries(), len(self.mothers)
        first, last = np.full(count, self.series.length), np.full(count, -1)
        np.minimum.at(first, tracks, frames)
        np.maximum.at(last, tracks, frames)
        return first, last, np.bincount(tracks, minlength=count)

    def relabel(self, ids: Array) -> None:
        """Give each track another's id, with which it becomes one, or 0 to drop it."""
        self.of, mothers = ids[self.of], np.zeros(len(ids), int)
        for own in self.patches.values():
            own[:] = [(int(ids[track]), patch) for track, patch in own if ids[track]]
        np.maximum.at(mothers, ids, ids[self.mothers] * (ids > 0))
        self.mothers = mothers.tolist()

    def disown_debris(self) -> None:
        """Undo each division whose daughters both soon vanish, as the pieces of a dead cell do."""
        (first, last, _), mothers, own = self.spans(), np.array(self.mothers), self.of
        dying = np.zeros(len(mothers), bool)
        dying[own[(self.series.frame == last[own]) & (self._pairing.end > END / 2)]] = True
        dying &= last - first < _DYING
        dying[mothers] = dying[own[[rule.target for rule in self._pairing.rules]]] = False
        self.mothers = (mothers * np.isin(mothers, mothers[~dying])).tolist()

    def number(self) -> None:
        """Give the final ids, in the order of first frames.

        A track that changes its class goes on under a new id, as its own only child.
        """
        tracks, frames, kinds = self._entries()
        order = np.flatnonzero(tracks)[np.lexsort((frames[tracks > 0], tracks[tracks > 0]))]
        for own in (order, order[::-1]):  # What has no class takes the last one, or else the next.
            known = (kinds[own] > 0) | (np.diff(tracks[own], prepend=0) != 0)
            kinds[own] = kinds[own][np.maximum.accumulate(np.arange(len(own)) * known)]
        goes_on = np.diff(tracks[order], prepend=0) == 0
        begins = ~goes_on | (np.diff(kinds[order], prepend=0) != 0)
        firsts, ids = order[begins], np.zeros(len(tracks), int)
        ranks = np.argsort(frames[firsts], kind="stable")
        ids[order] = 1 + np.argsort(ranks)[np.cumsum(begins) - 1]
        ends, mothers = np.zeros(len(self.mothers), int), np.zeros(len(firsts) + 1, int)
        ends[tracks[order]] = ids[order]
        before = np.where(goes_on, np.roll(ids[order], 1), ends[self.mothers][tracks[order]])
        mothers[ids[firsts]] = before[begins]
        self.mothers, self.kinds = mothers.tolist(), [0, *kinds[firsts[ranks]].tolist()]
        self.of, patched = ids[: len(self.of)], iter(ids[len(self.of) :].tolist())
        for patches in self.patches.values():
            patches[:] = [(next(patched), patch) for _, patch in patches]

    def _entries(self) -> Array:
        """The track, the frame and the class of each detection, and then of each patch."""
        patched = [
            (track, time, self._blob_kinds.get((track, time), 0))
            for time, own in self.patches.items()
            for track, _ in own
        ]
        found = [self.of, self.series.frame, self.series.kind]
        return np.hstack([np.array(found, int), np.array(patched, int).reshape(-1, 3).T])

    def _follow(self, tracklet: int, event: int) -> None:
        """Give a tracklet its tracks, from the event by which it arrives."""
        tracklets, counts, events = self._solution
        first, count, motion = tracklets.first[tracklet], counts[tracklet], self._pairing.motion
        kind = events.kind[event] if event >= 0 else None
        sources = (
            [tracklets.of[one] for one in events.sources[event] if one >= 0] if event >= 0 else []
        )
        real = [one for one in sources if counts[one]] or sources
        if kind == Kind.JOIN and count == 1:
            (fragment,) = set(sources) - set(real)
            self.hosts[self._tracks[fragment]].append(self._tracks[real[0]])
        if count > 1 or (count and any(counts[one] > 1 for one in real)):
            members = [member for one in real for member in self._members_of(one)]
            if kind in (Kind.PART, Kind.TRANSFER):
                members = self._share_of(members, tracklet, events.targets[event])
            members = members or unseen_members(motion, first, [self._new() for _ in range(count)])
            if count > 1:
                self._split(tracklet, members)
            else:
                self._tracks[tracklet] = members[0].track
        elif kind is None or kind == Kind.DIVISION or (kind == Kind.PART and not count):
            track = self._tracks[tracklet] = self._new()
            if not count:
                self.false.add(track)
            if kind == Kind.DIVISION:
                self.mothers[track] = int(self._tracks[real[0]])
            elif kind == Kind.PART:
                self.hosts[track].append(self._tracks[real[0]])
        else:
            self._tracks[tracklet] = self._tracks[real[0]]

    def _new(self) -> int:
        self.mothers.append(0)
        return len(self.mothers) - 1

    def _members_of(self, tracklet: int) -> list[Member]:
        last = self._solution.tracklets.last[tracklet]
        alone = [Member.of(self._pairing.motion, last, self._tracks[tracklet])]
        return self._members.get(tracklet, alone)

    def _share_of(self, members: list[Member], tracklet: int, parts: Array) -> list[Member]:
        """The members that go to a tracklet, which is one of the two `parts` that they go to."""
        tracklets, motion, every = (
            self._solution.tracklets,
            self._pairing.motion,
            range(len(members)),
        )
        shares = [
            ([members[n] for n in chosen], [members[n] for n in every if n not in chosen])
            for chosen in combinations(every, self._solution.counts[tracklets.of[parts[0]]])
        ]
        best = min(shares, key=lambda own: sum(map(leaving_cost, [motion] * 2, own, parts)))
        return best[int(tracklet != tracklets.of[parts[0]])]

    def _split(self, tracklet: int, members: list[Member]) -> None:
        tracklets, blobs = self._solution.tracklets, [self._solution.tracklets.first[tracklet]]
        while blobs[-1] != tracklets.last[tracklet]:
            blobs.append(self._pairing.after[blobs[-1]])
        for blob in blobs:
            fitted = split(self._pairing.motion, blob, members)
            members = [member for member, _ in fitted]
            time, kind = int(self.series.frame[blob]), int(self.series.kind[blob])
            self.patches[time] += [(one.track, part) for one, part in fitted if part]
            self._blob_kinds |= {(one.track, time): kind for one in members}
        self._members[tracklet] = members
