"""Change the masks where the frames around them contradict them."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.lineage.events import Events, Kind
from napari_egsis.engine.lineage.pairing import BEGIN, END, Pairing
from napari_egsis.engine.lineage.searching import Sighting, search_window, seen_again, sighting_of
from napari_egsis.engine.lineage.tracks import Tracks
from napari_egsis.engine.tracking.shapes import ObjectMask

_BRIEF = 2
"""A false object is dropped if it lasts at most this many frames."""
_TRACKED = 0.7
"""Brief objects are the rule, and stay, unless this share of the detections is in longer tracks."""


def mend(
    tracks: Tracks,
    pairing: Pairing,
    events: Events,
    tick: Callable[[float], None],
    *,
    estimating: bool,
) -> None:
    """Give fragments back to their objects, add missed objects, and drop brief false ones.

    Without `estimating`, an object is added only where the image shows it.
    """
    _absorb_fragments(tracks)
    mender = _Mender(tracks, pairing, estimating)
    mender.fill_gaps(events, tick)
    if tracks.series.image:
        for step in (1, -1):
            mender.follow_lost(step, tick)
    counts = tracks.spans()[2]
    if counts[1:][counts[1:] > _BRIEF].sum() >= _TRACKED * counts[1:].sum():
        ids = np.arange(len(counts))
        ids[[track for track in tracks.false if counts[track] <= _BRIEF]] = 0
        tracks.relabel(ids)


def _absorb_fragments(tracks: Tracks) -> None:
    (first, last, counts), ids = tracks.spans(), np.arange(len(tracks.mothers))
    for fragment, (host, *others) in tracks.hosts.items():
        within = first[host] <= first[fragment] and last[fragment] <= last[host]
        if within and (others == [host] or counts[fragment] <= _BRIEF):
            ids[fragment] = host
    tracks.relabel(ids)


class _Mender:
    def __init__(self, tracks: Tracks, pairing: Pairing, estimating: bool) -> None:
        self._estimating = estimating
        self._tracks, self._pairing, self._series = tracks, pairing, tracks.series
        self._motion, self._image = pairing.motion, lru_cache(12)(tracks.series.image or np.empty)
        self._fixed = tracks.series.given > 0

    def fill_gaps(self, events: Events, tick: Callable[[float], None]) -> None:
        """Look for each missed object on the way between its places."""
        place, frame = self._motion.objects.place, self._series.frame
        skips = frame[events.targets[:, 0]] > frame[events.sources[:, 0]] + 1
        late = (events.kind == Kind.DIVISION) & (
            frame[events.targets[:, 1]] > frame[events.sources[:, 0]] + 1
        )
        events = events.only(np.flatnonzero(skips | late))
        for n in np.argsort(frame[events.sources[:, 0]]):
            source, own = events.sources[n, 0], events.targets[n][events.targets[n] >= 0]
            tick(frame[source] / self._series.length)
            born = frame[own].min()
            if len(own) == 2:
                for daughter in own:
                    self._fill(daughter, born - 1, place[daughter])
                born = self._birth(own, born, frame[source])
            self._fill(source, born, place[own].mean(axis=0))

    def _fill(self, known: int, stop: int, goal: Array) -> None:
        """Add a detection's object to the frames up to `stop`, in which it would be at `goal`."""
        start, track = self._series.frame[known], self._tracks.of[known]
        if abs(span := stop - start) <= 1 or self._fixed[known]:
            return
        shape = self._series.mask(known)
        seen = self._sighting(shape, start)
        for time in range(start + np.sign(span), stop, np.sign(span)):
            way = (goal - self._motion.objects.place[known]) * (time - start) / span
            moved = shape.moved(way + self._drift(start, time))
            if seen and (found := self._seen(seen._replace(shape=moved), time)):
                self._add(track, found.outline, time)
            elif not seen and self._estimating and self._add(track, moved, time):
                self._tracks.estimated.add(self._tracks.patches[time][-1][1])

    def _birth(self, sisters: Array, born: int, last: int) -> int:
        """Add sisters to frames after their mother's `last` that show both; return the first."""
        series, tracks = self._series, self._tracks
        seen = [self._sighting(series.mask(one), series.frame[one]) for one in sisters]
        while born - 1 > last and not self._fixed[sisters].any():
            count = len(patches := tracks.patches[born - 1])
            for n, (one, sister) in enumerate(zip(seen, sisters, strict=True)):
                moved = one and one._replace(shape=one.shape.moved(self._drift(born, born - 1)))
                found = seen[n] = moved and self._seen(moved, born - 1)
                if not (found and self._add(tracks.of[sister], found.outline, born - 1)):
                    del patches[count:]
                    return born
            born -= 1
        return born

    def follow_lost(self, step: int, tick: Callable[[float], None]) -> None:
        """Go on with each track that ends in mid-field, for as long as the image shows its object.

        If it meets the loose end of another track, the two are one.
        """
        tracks, series = self._tracks, self._series
        (first, last, counts), mothers = tracks.spans(), np.array(tracks.mothers)
        born, divides = mothers > 0, np.isin(np.arange(len(mothers)), mothers)
        loose = ~self._fixed & (tracks.of > 0)
        loose[[end for rule in self._pairing.rules for end in rule[:2]]] = False
        ends = loose & (series.frame == last[tracks.of]) & ~divides[tracks.of]
        starts = loose & (series.frame == first[tracks.of]) & ~born[tracks.of]
        ends &= self._pairing.end > END - 1
        starts &= self._pairing.begin > BEGIN - 1
        ends, starts = (ends, starts)[::step]
        ids, trusted = np.arange(len(mothers)), (counts > _BRIEF) | born | divides
        lost: dict[int, Sighting] = {}
        for time in range(series.length)[::step]:
            tick(time / series.length)
            own, going = series.of_frame(time), dict[int, Sighting]()
            for track, seen in lost.items():
                seen = seen._replace(shape=seen.shape.moved(self._drift(time - step, time)))
                met = own[starts[own]]
                gaps = np.linalg.norm(series.centre[met] - seen.shape.centre, axis=1)
                if gaps.min(initial=np.inf) < seen.shape.radius + self._motion.step:
                    starts[met[gaps.argmin()]], other = False, tracks.of[met[gaps.argmin()]]
                    ids[other], trusted[other] = track, True
                elif (found := self._seen(seen, time)) and self._add(track, found.outline, time):
                    going[track] = found
            for end in own[ends[own] & trusted[tracks.of[own]]]:
                if time + step in range(series.length) and (
                    new := self._sighting(series.mask(end), time)
                ):
                    going[ids[tracks.of[end]]] = new
            lost = {
                track: one for track, one in going.items() if not one.shape.is_cut(series.shape)
            }
        tracks.relabel(ids)

    def _drift(self, start: int, stop: int) -> Array:
        return self._motion.stage[stop] - self._motion.stage[start]

    def _sighting(self, shape: ObjectMask, time: int) -> Sighting | None:
        if not self._series.image:
            return None
        window = search_window(shape, self._motion.step, self._series.shape)
        return sighting_of(shape, self._image(time), self._tracks.labels(time, window) > 0, window)

    def _seen(self, last: Sighting, time: int) -> Sighting | None:
        window = search_window(last.shape, self._motion.step, self._series.shape)
        if min(window.shape) <= 0:
            return None
        return seen_again(last, self._image(time), self._tracks.labels(time, window) > 0, window)

    def _add(self, track: int, shape: ObjectMask, time: int) -> bool:
        """Add the part of a mask that no object has, if that is most of it and is not barred."""
        window, barred = shape.around(0, self._series.shape), self._series.barred[time]
        if min(window.shape) <= 0:
            return False
        free = shape.within(window) & (self._tracks.labels(time, window) == 0)
        if 3 * free.sum() < shape.size or (barred and barred.read(window)[free].any()):
            return False
        self._tracks.patches[time].append(
            (int(track), ObjectMask.of(free, window.starts, shape.spacing))
        )
        return True
