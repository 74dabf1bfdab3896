"""Spread each marked frame's objects through a time series, one marked frame after another."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from skimage.measure import label

from napari_egsis.engine.compiled import Array
from napari_egsis.engine.tracking.marks import (
    Marked,
    background_of,
    first_of,
    has_regions,
    objects_in,
)
from napari_egsis.engine.tracking.shapes import Shape, shapes_of
from napari_egsis.engine.tracking.state import State, clear_of, cores, heir
from napari_egsis.engine.tracking.tracks import Frame, Name, Track, advance
from napari_egsis.settings import Settings

_Key = tuple[int, bytes]
"""A marked frame, and the digest of its marks."""
_SAME = 0.8
"""The IoU from which two outlines are taken for the same."""
_IN_PLACE = 0.95
"""The share of its strokes that an object must still lie under, for those to be lent."""


@dataclass(frozen=True, eq=False)
class _Front:
    """A frame that a spread has reached."""

    state: State
    moving: tuple[Track, ...]
    """The objects that go on from it."""
    replaced: frozenset[Name]
    """Those whose earlier course does not hold beyond it."""


@dataclass(eq=False)
class _Spread:
    """What the marks of one frame have done so far to the states `before` them."""

    time: int
    marked: Marked
    before: Mapping[int, State]
    complete: bool
    """Whether they stand alone, and are no mere correction."""
    key: _Key
    strokes: dict[Name, Array] = field(default_factory=dict)
    """The flat pixels of each object's."""
    fronts: dict[int, _Front] = field(default_factory=dict)
    finished: bool = False


class Series:
    def __init__(
        self,
        length: int,
        read: Callable[[int], Array],
        solve: Callable[[int, Marked], Array],
        spacing: Array,
        settings: Settings,
    ) -> None:
        self._length, self._solve, self._spacing, self._settings = length, solve, spacing, settings
        self._frame = lru_cache(2)(lambda time: Frame.of(np.asarray(read(time)), spacing))
        self._spreads: list[_Spread] = []
        self._background = 0
        self._keys: set[_Key] = set()
        self._newest: _Key | None = None

    def follow(self, marks: Mapping[int, Marked], tick: Callable[[], None]) -> Iterator[State]:
        """The first frame with enough marks begins, and the others follow by their distance."""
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

    def _begun(self, marked: Marked, key: _Key, states: Mapping[int, State]) -> _Spread:
        complete = not self._spreads or self._stands_alone(marked)
        return _Spread(key[0], marked, dict(states), complete, key)

    def _preview(self, marks: Mapping[int, Marked], keys: list[_Key]) -> State | None:
        """Of the newest marks, if they have to wait for others to spread first."""
        finished, key = sum(spread.finished for spread in self._spreads), self._newest
        states = {t: front.state for one in self._spreads for t, front in one.fronts.items()}
        if not key or key not in keys[finished + 1 :] or key[0] not in states:
            return None
        return self._mark(self._begun(marks[key[0]], key, states)).state

    def _stands_alone(self, marked: Marked) -> bool:
        """With a box, or with an object and a fair part of the first frame's background strokes."""
        own, first = (
            np.sum(m.seeds == self._background) for m in (marked, self._spreads[0].marked)
        )
        return marked.box is not None or (
            marked.suffices(self._settings) and bool(own) and bool(2 * own >= first)
        )

    def _spread(self, spread: _Spread, tick: Callable[[], None]) -> Iterator[State]:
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

    def _mark(self, spread: _Spread) -> _Front:
        time, marked, old = spread.time, spread.marked, spread.before.get(spread.time)
        names = {track.name for state in spread.before.values() for track in state.tracks}
        seen = old.seen if old else []
        given = marked if spread.complete or not old else self._completed(marked, old)
        labels = self._solve(time, given)
        if not old:
            self._background = background_of(labels)
        single = [kind for kind, n in Counter(name[0] for name in names).items() if n == 1]
        found = self._objects(labels, given, single)
        ground = self._ground(labels, found)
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
        if old and not spread.complete and not any(old.ground.strides):
            ground = old.ground
        tracks = *staying, *fresh.values()
        state = State(time, ground, lender, tracks, marked.seeds)
        if spread.complete:  # Its specks too stay as they were solved.
            specks = (state.labels() == self._background) & (labels != self._background)
            state = replace(state, pinned=np.where(specks, labels, marked.seeds))
        return _Front(state, tuple(fresh.values()), replaced)

    def _completed(self, marked: Marked, old: State) -> Marked:
        """A correction, with seeds for all that it leaves as it is."""
        lent, seeds = self._lent(old.lender), marked.seeds
        if not (lent == self._background).any():
            lent = np.full(lent.shape, self._background, lent.dtype)
            lent[..., 1:-1, 1:-1] = 0
        first = self._spreads[0]
        radius = max((one.shape.radius for one in first.fronts[first.time].moving), default=0.0)
        dabs = shapes_of(label(seeds * (seeds != self._background)), self._spacing)
        lent = clear_of(lent, [one.shape for one in old.seen], 2.0)
        far = clear_of(lent, list(dabs.values()), 1.5 * radius)
        own = cores(old.seen, seeds)
        return Marked(np.where(own, own, far if far.any() else lent))

    def _step(
        self,
        spread: _Spread,
        front: _Front,
        time: int,
        tick: Callable[[], None],
        *,
        inward: bool,
        lends: bool,
    ) -> _Front:
        """Towards the first marks, an earlier course holds again from where it is likelier."""
        old, replaced, moving = spread.before.get(time), front.replaced, list(front.moving)
        earlier = old.tracks if old else ()
        if inward:
            replaced -= {one.name for one in earlier if _holds(one, time, spread)}
            held = front.replaced - replaced
            moving = [one for one in moving if one.name not in held]
        settled = [one.shape for one in earlier if one.seen and one.name not in replaced]
        if moving:
            frames = self._frame(front.state.time), self._frame(time)
            moving = advance(moving, *frames, settled, tick)
        moving = [m for m in moving if not (m.seen and any(map(m.shape.covers, settled)))]
        ground, lender = (old.ground, old.lender) if old else (front.state.ground, spread.time)
        if lends and (not old or old.pinned is None):
            moving, ground = self._lend(spread, time, moving, settled)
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
        return _Front(
            state, tuple(m for m in moving if m.name not in rejoined), replaced - rejoined
        )

    def _lend(
        self, spread: _Spread, time: int, moving: list[Track], settled: list[Shape]
    ) -> tuple[list[Track], Array]:
        """The objects and the ground. While nothing has left its strokes, those outline it."""
        marked, seen = spread.marked, [one for one in moving if one.seen]
        ground = spread.fronts[spread.time].state.ground
        if (seen or not spread.strokes) and all(
            _in_place(one, spread.strokes[one.name], ground.shape) for one in seen
        ):
            labels = self._solve(time, marked)
            found = self._objects(labels, marked) if seen else []
            moving = [_redrawn(one, found) for one in moving]
            if any(ground.strides) or not seen:
                return moving, self._ground(labels, found)
        if not any(ground.strides):
            return moving, ground
        seeds = clear_of(self._lent(spread.time), [*settled, *(one.shape for one in seen)], 2.0)
        if self._settings.reach == "image":
            seeds = cores(seen, seeds) if seen else marked.seeds
        if len(ids := Marked(seeds).ids) < 2:
            return moving, np.broadcast_to(
                np.array(ids or self._background, ground.dtype), ground.shape
            )
        return moving, self._solve(time, Marked(seeds))

    def _lent(self, time: int) -> Array:
        """The strokes of a frame with complete marks, without those of its objects."""
        spread = next(one for one in self._spreads if one.time == time)
        seeds = spread.marked.seeds.copy()
        for pixels in spread.strokes.values():
            seeds.flat[pixels] = 0
        return seeds

    def _objects(
        self, labels: Array, marked: Marked, single: Collection[int] = ()
    ) -> list[tuple[int, Shape]]:
        local, ground = self._settings.reach == "local", self._background
        return objects_in(
            labels, marked.seeds, ground, self._spacing, unmarked=local, single=single
        )

    def _ground(self, labels: Array, found: list[tuple[int, Shape]]) -> Array:
        """Where nothing but objects has another class, it is one value that takes no memory."""
        ground = labels.copy()
        for _, shape in found:
            shape.paint(ground, self._background)
        if self._settings.reach == "local" and not has_regions(ground, self._background):
            return np.broadcast_to(np.array(self._background, labels.dtype), labels.shape)
        return ground


def _struck(track: Track, seeds: Array) -> bool:
    under = track.shape.under(seeds)
    return bool(((under > 0) & (under != track.name[0])).any())


def _holds(track: Track, time: int, spread: _Spread) -> bool:
    """Whether an earlier course stays as it is from this frame on, going back from new marks.

    An erased one does. One that was lost, or has another name now, went wrong where it was least
    certain. One that is merely redrawn holds from half way at the latest.
    """
    fresh = spread.fronts[spread.time].moving
    course = {
        when: own
        for when, state in spread.before.items()
        for own in state.tracks
        if own.name == track.name and (when - own.since) * (spread.time - when) >= 0
    }
    last = course.get(spread.time)
    heirs = [one.name for one in fresh if last and last.seen and one.shape.covers(last.shape)]
    if not (heirs or any(one.name == track.name for one in fresh)) or time == track.since:
        return True
    if not track.seen:
        return False
    worst = max(course, key=lambda when: course[when].doubt, default=spread.time)
    reach = abs(spread.time - worst)
    if track.name in heirs:
        reach = abs(spread.time - track.since) // 2
    return abs(spread.time - time) > reach


def _in_place(track: Track, strokes: Array, frame: tuple[int, ...]) -> bool:
    if track.home is not None and np.linalg.norm(track.shape.centre - track.home) < 1.5:
        return True
    places = np.transpose(np.unravel_index(strokes, frame)) - track.shape.window.starts
    inside = ((places >= 0) & (places < track.shape.mask.shape)).all(axis=1)
    return bool(track.shape.mask[*places[inside].T].sum() >= _IN_PLACE * len(strokes))


def _redrawn(track: Track, found: list[tuple[int, Shape]]) -> Track:
    for kind, shape in found if track.seen else ():
        if kind == track.name[0] and shape.iou(track.shape) > _SAME:
            motion = replace(track.motion, place=shape.centre)
            return replace(track, shape=shape, form=shape, template=None, motion=motion)
    return track
