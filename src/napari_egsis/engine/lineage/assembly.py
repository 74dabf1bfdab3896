"""Follow the chosen events from tracklet to tracklet, and give each its tracks."""

from itertools import combinations

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.blobs import Member, leaving_cost, split, unseen_members
from napari_egsis.engine.lineage.events import Kind
from napari_egsis.engine.lineage.pairing import Pairing
from napari_egsis.engine.lineage.solver import Solution
from napari_egsis.engine.lineage.tracks import Tracks


class Assembly:
    def __init__(self, pairing: Pairing, solution: Solution) -> None:
        self._pairing, self._solution, self._made = pairing, solution, Tracks(pairing)
        self._track_of = np.zeros(len(solution.counts), int)
        self._members: dict[int, list[Member]] = {}
        """The tracks in each tracklet that is a blob, as they are in its last frame."""

    def tracks(self) -> Tracks:
        tracklets, counts, events = self._solution
        arrivals = np.full(len(counts), -1)
        event, side = np.nonzero(events.targets >= 0)
        arrivals[tracklets.of[events.targets[event, side]]] = event
        for tracklet, arrival in enumerate(arrivals.tolist()):
            self._follow(tracklet, arrival)
        self._made.of = self._track_of[tracklets.of]
        return self._made

    def _follow(self, tracklet: int, event: int) -> None:
        """Give a tracklet its tracks, from the event by which it arrives."""
        tracklets, counts, events = self._solution
        first, count, motion = tracklets.first[tracklet], counts[tracklet], self._pairing.motion
        kind, ends = (events.kind[event], events.sources[event]) if event >= 0 else (None, ())
        sources = [tracklets.of[one] for one in ends if one >= 0]
        real = [one for one in sources if counts[one]] or sources
        if kind == Kind.JOIN and count == 1:
            (fragment,) = set(sources) - set(real)
            self._made.hosts[self._track_of[fragment]].append(self._track_of[real[0]])
        if count > 1 or (count and any(counts[one] > 1 for one in real)):
            members = [member for one in real for member in self._members_of(one)]
            if kind in (Kind.PART, Kind.TRANSFER):
                members = self._share_of(members, tracklet, events.targets[event])
            members = members or unseen_members(motion, first, [self._new() for _ in range(count)])
            if count > 1:
                self._split(tracklet, members)
            else:
                self._track_of[tracklet] = members[0].track
        elif kind is None or kind == Kind.DIVISION or (kind == Kind.PART and not count):
            track = self._track_of[tracklet] = self._new()
            if not count:
                self._made.false.add(track)
            if kind == Kind.DIVISION:
                self._made.mothers[track] = int(self._track_of[real[0]])
            elif kind == Kind.PART:
                self._made.hosts[track].append(self._track_of[real[0]])
        else:
            self._track_of[tracklet] = self._track_of[real[0]]

    def _new(self) -> int:
        self._made.mothers.append(0)
        return len(self._made.mothers) - 1

    def _members_of(self, tracklet: int) -> list[Member]:
        last = self._solution.tracklets.last[tracklet]
        alone = [Member.of(self._pairing.motion, last, self._track_of[tracklet])]
        return self._members.get(tracklet, alone)

    def _share_of(self, members: list[Member], tracklet: int, parts: Array) -> list[Member]:
        """The members that go to a tracklet, which is one of the two `parts` that they go to."""
        tracklets, motion = self._solution.tracklets, self._pairing.motion
        every = range(len(members))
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
            time, kind = int(self._made.series.frame[blob]), int(self._made.series.kind[blob])
            self._made.patches[time] += [(one.track, part) for one, part in fitted if part]
            self._made.blob_kinds |= {(one.track, time): kind for one in members}
        self._members[tracklet] = members
