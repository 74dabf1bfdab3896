"""Propagate the objects of each keyframe through a time-lapse, one keyframe after another."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.lending import Lender, is_plain
from napari_egsis.engine.tracking.marks import (
    Marked,
    background_of,
    first_of,
)
from napari_egsis.engine.tracking.shapes import shapes_of
from napari_egsis.engine.tracking.spread import Front, Key, Spread, holds
from napari_egsis.engine.tracking.state import State, clear_of, cores, heir
from napari_egsis.engine.tracking.stepping.tracks import Frame, Name, Track, advance
from napari_egsis.settings import Settings


class Series:
    def __init__(
        self,
        length: int,
        read: Callable[[int], Array],
        solve: Callable[[int, Marked], Array],
        spacing: Array,
        settings: Settings,
    ) -> None:
        self._length, self._settings = length, settings
        self._frame = lru_cache(2)(lambda time: Frame.of(np.asarray(read(time)), spacing))
        self._spreads: list[Spread] = []
        self._lender = Lender(solve, self._frame, spacing, settings.reach == "local")
        self._keys: set[Key] = set()
        self._newest: Key | None = None

    def follow(self, marks: Mapping[int, Marked], tick: Callable[[], None]) -> Iterator[State]:
        """Yield the frames' states. Keyframes are taken in order of distance from the first."""
        first = first_of(marks, self._settings)
        order = sorted(marks, key=lambda time: (abs(time - first), time))
        keys = [(time, marks[time].digest()) for time in order]
        self._newest = next((key for key in keys if key not in self._keys), self._newest)
        self._keys, shown = set(keys), dict[int, State]()
        same = [spread.key == key for spread, key in zip(self._spreads, keys, strict=False)]
        del self._spreads[[*same, False].index(False) :]
        if preview := self._preview(marks, keys):
            yield preview
        states: dict[int, State] = {}
        for n, time in enumerate(order):
            if n == len(self._spreads):
                self._spreads.append(self._begun(marks[time], keys[n], states))
            spread = self._spreads[n]
            held = preview.time if preview and preview.time in order[n + 1 :] else None
            for state in () if spread.finished else self._spread(spread, tick):
                if state.time != held:
                    shown[state.time] = state
                    yield state
            spread.finished = True
            states |= {time: front.state for time, front in spread.fronts.items()}
        yield from (state for time, state in states.items() if shown.get(time) is not state)

    def _begun(self, marked: Marked, key: Key, states: Mapping[int, State]) -> Spread:
        complete = not self._spreads or self._stands_alone(marked)
        return Spread(key[0], marked, dict(states), complete, key)

    def _preview(self, marks: Mapping[int, Marked], keys: list[Key]) -> State | None:
        """The state of the newest keyframe, if it has to wait for others to be propagated."""
        finished, key = sum(spread.finished for spread in self._spreads), self._newest
        states = {t: front.state for one in self._spreads for t, front in one.fronts.items()}
        if not key or key not in keys[finished + 1 :] or key[0] not in states:
            return None
        return self._mark(self._begun(marks[key[0]], key, states)).state

    def _stands_alone(self, marked: Marked) -> bool:
        """Whether marks have a box, or an object and half as much background as the first frame."""
        own, first = (
            np.sum(m.seeds == self._lender.background) for m in (marked, self._spreads[0].marked)
        )
        return marked.box is not None or (
            marked.suffices(self._settings) and bool(own) and bool(2 * own >= first)
        )

    def _spread(self, spread: Spread, tick: Callable[[], None]) -> Iterator[State]:
        start, fronts = spread.time, spread.fronts
        if start not in fronts:
            tick()
            fronts[start] = self._mark(spread)
        yield fronts[start].state
        for step, end in ((1, self._length), (-1, -1)):
            front = fronts[start]
            inward = step * (self._spreads[0].time - start) > 0
            for time in range(start + step, end, step):
                old = spread.before.get(time)
                lends = spread.complete and not (
                    old and abs(time - old.lender) <= abs(time - start)
                )
                if not (front.moving or lends or (front.replaced and not inward)):
                    break
                if time not in fronts:
                    tick()
                    fronts[time] = self._step(spread, front, time, tick, inward=inward, lends=lends)
                front = fronts[time]
                yield front.state

    def _mark(self, spread: Spread) -> Front:
        time, marked, old = spread.time, spread.marked, spread.before.get(spread.time)
        names = {track.name for state in spread.before.values() for track in state.tracks}
        seen = old.seen if old else []
        given = marked if spread.complete or not old else self._completed(marked, old)
        labels = self._lender.solve(time, given)
        if not old:
            self._lender = replace(self._lender, background=background_of(labels))
        single = [kind for kind, n in Counter(name[0] for name in names).items() if n == 1]
        found = self._lender.objects(labels, given, single)
        ground = self._lender.ground(labels, found)
        struck = [one for one in seen if _struck(one, marked.seeds)]
        if not spread.complete:
            found = [
                (kind, shape)
                for kind, shape in found
                if (shape.under(marked.seeds) == kind).any()
                or any(one.name[0] == kind and one.shape.covers(shape) for one in struck)
            ]
        fresh: dict[Name, Track] = {}
        for n, (kind, shape) in enumerate(found):
            name = heir(kind, shape, seen, names)
            name = name if name and name not in fresh else (kind, len(names), time, n)
            others = [other for _, other in found if other is not shape]
            others += [one.shape for one in seen if not one.shape.covers(shape)]
            fresh[name] = Track.of(name, shape, time, self._frame(time), others)
            own = shape.mask & (marked.seeds[shape.window.slices] == kind)
            pixels = np.argwhere(own if own.any() else shape.mask) + shape.window.starts
            spread.strokes[name] = np.ravel_multi_index(pixels.T, labels.shape)
        covered = (one for one in seen if any(one.shape.covers(shape) for _, shape in found))
        replaced = frozenset(one.name for one in (*struck, *covered)).union(fresh)
        staying = [one for one in (old.tracks if old else ()) if one.name not in replaced]
        lender = time if spread.complete or not old else old.lender
        if old and not spread.complete and is_plain(old.ground):
            ground = old.ground
        tracks = *staying, *fresh.values()
        state = State(time, ground, lender, tracks, marked.seeds)
        if spread.complete:  # Its specks too stay as they were solved.
            specks = (state.labels() == self._lender.background) & (
                labels != self._lender.background
            )
            state = replace(state, pinned=np.where(specks, labels, marked.seeds))
        return Front(state, tuple(fresh.values()), replaced)

    def _completed(self, marked: Marked, old: State) -> Marked:
        """Add seeds to a correction for everything that it leaves unchanged."""
        lent, seeds = (
            next(one for one in self._spreads if one.time == old.lender).lent(),
            marked.seeds,
        )
        if not (lent == self._lender.background).any():
            lent = np.full(lent.shape, self._lender.background, lent.dtype)
            lent[..., 1:-1, 1:-1] = 0
        first = self._spreads[0]
        radius = max((one.shape.radius for one in first.fronts[first.time].moving), default=0.0)
        dabs = shapes_of(label(seeds * (seeds != self._lender.background)), self._lender.spacing)
        lent = clear_of(lent, [one.shape for one in old.seen], 2.0)
        far = clear_of(lent, list(dabs.values()), 1.5 * radius)
        own = cores(old.seen, seeds)
        return Marked(np.where(own, own, far if far.any() else lent))

    def _step(
        self,
        spread: Spread,
        front: Front,
        time: int,
        tick: Callable[[], None],
        *,
        inward: bool,
        lends: bool,
    ) -> Front:
        """Advance a frame. Towards the first keyframe, earlier tracks take over where likelier."""
        old, replaced, moving = spread.before.get(time), front.replaced, list(front.moving)
        earlier = old.tracks if old else ()
        if inward:
            replaced -= {one.name for one in earlier if holds(one, time, spread)}
            held = front.replaced - replaced
            moving = [one for one in moving if one.name not in held]
        settled = [one.shape for one in earlier if one.seen and one.name not in replaced]
        if moving:
            frames = self._frame(front.state.time), self._frame(time)
            moving = advance(moving, *frames, settled, tick)
        moving = [m for m in moving if not (m.seen and any(map(m.shape.covers, settled)))]
        ground, lender = (old.ground, old.lender) if old else (front.state.ground, spread.time)
        if lends and (not old or old.pinned is None):
            moving, ground = self._lender.lend(spread, time, moving, settled)
            lender = spread.time
        tracks = (*(one for one in earlier if one.name not in replaced), *moving)
        rejoined = {
            one.name
            for one in earlier
            for own in moving
            if one.name == own.name and one.seen and own.seen and one.shape.iou(own.shape) > 0.95
            if not lends
        }
        state = State(time, ground, lender, tracks, old.pinned if old else None)
        return Front(state, tuple(m for m in moving if m.name not in rejoined), replaced - rejoined)


def _struck(track: Track, seeds: Array) -> bool:
    under = track.shape.under(seeds)
    return bool(((under > 0) & (under != track.name[0])).any())
