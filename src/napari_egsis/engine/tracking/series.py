"""Propagate the objects of each keyframe through a time-lapse, one keyframe after another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.keyframes import Front, Key, Keyframe, stays_unchanged
from napari_egsis.engine.tracking.marking import front_at
from napari_egsis.engine.tracking.marks import Marked, background_of, first_of
from napari_egsis.engine.tracking.seed_propagation import SeedPropagator
from napari_egsis.engine.tracking.shapes import ShapeIndex, shapes_of
from napari_egsis.engine.tracking.state import FrameState, clear_of, cores
from napari_egsis.engine.tracking.stepping.branching import Stepper
from napari_egsis.engine.tracking.stepping.confirming import SPAN
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.settings import Settings


class SeriesFollower:
    def __init__(
        self,
        length: int,
        read: Callable[[int], Array],
        solve: Callable[[int, Marked], Array],
        spacing: Array,
        settings: Settings,
    ) -> None:
        self._length, self._settings = length, settings
        self._frame = lru_cache(SPAN)(lambda time: FrameImage.of(np.asarray(read(time)), spacing))
        self._keyframes: list[Keyframe] = []
        self._propagator = SeedPropagator(solve, self._frame, spacing, settings.reach == "local")
        self._keys: set[Key] = set()
        self._newest: Key | None = None

    def follow(self, marks: Mapping[int, Marked], tick: Callable[[], None]) -> Iterator[FrameState]:
        """Yield the frames' states. Keyframes are taken in order of distance from the first."""
        first = first_of(marks, self._settings)
        order = sorted(marks, key=lambda time: (abs(time - first), time))
        keys = [(time, marks[time].digest()) for time in order]
        self._newest = next((key for key in keys if key not in self._keys), self._newest)
        self._keys, shown = set(keys), dict[int, FrameState]()
        same = [keyframe.key == key for keyframe, key in zip(self._keyframes, keys, strict=False)]
        del self._keyframes[[*same, False].index(False) :]
        if preview := self._preview(marks, keys):
            yield preview
        states: dict[int, FrameState] = {}
        for n, time in enumerate(order):
            if n == len(self._keyframes):
                self._keyframes.append(self._begun(marks[time], keys[n], states))
            keyframe = self._keyframes[n]
            held = preview.time if preview and preview.time in order[n + 1 :] else None
            for state in () if keyframe.finished else self._propagate(keyframe, tick):
                if state.time != held:
                    shown[state.time] = state
                    yield state
            keyframe.finished = True
            states |= {time: front.state for time, front in keyframe.fronts.items()}
        yield from (state for time, state in states.items() if shown.get(time) is not state)

    def _begun(self, marked: Marked, key: Key, states: Mapping[int, FrameState]) -> Keyframe:
        complete = not self._keyframes or self._is_complete(marked)
        return Keyframe(key[0], marked, dict(states), complete, key)

    def _preview(self, marks: Mapping[int, Marked], keys: list[Key]) -> FrameState | None:
        """The state of the newest keyframe, if it has to wait for others to be propagated."""
        finished, key = sum(keyframe.finished for keyframe in self._keyframes), self._newest
        states = {t: front.state for one in self._keyframes for t, front in one.fronts.items()}
        if not key or key not in keys[finished + 1 :] or key[0] not in states:
            return None
        return self._mark(self._begun(marks[key[0]], key, states)).state

    def _is_complete(self, marked: Marked) -> bool:
        """Whether marks have a box, or an object and half as much background as the first frame."""
        background, first = self._propagator.background, self._keyframes[0].marked
        own, usual = (np.count_nonzero(one.seeds == background) for one in (marked, first))
        enough = marked.suffices(self._settings) and own > 0 and 2 * own >= usual
        return marked.box is not None or bool(enough)

    def _propagate(self, keyframe: Keyframe, tick: Callable[[], None]) -> Iterator[FrameState]:
        start, fronts = keyframe.time, keyframe.fronts
        if start not in fronts:
            tick()
            fronts[start] = self._mark(keyframe)
        yield fronts[start].state
        for step, end in ((1, self._length), (-1, -1)):
            front = fronts[start]
            inward = step * (self._keyframes[0].time - start) > 0
            for time in range(start + step, end, step):
                old = keyframe.before.get(time)
                nearer = not old or abs(time - start) < abs(time - old.seed_frame)
                propagates = keyframe.complete and nearer
                if not (front.moving or propagates or (front.replaced and not inward)):
                    break
                if time not in fronts:
                    tick()
                    fronts[time] = self._step(keyframe, front, time, tick, inward, propagates)
                front = fronts[time]
                yield front.state

    def _mark(self, keyframe: Keyframe) -> Front:
        time, marked, old = keyframe.time, keyframe.marked, keyframe.before.get(keyframe.time)
        given = marked if keyframe.complete or not old else self._completed(marked, old)
        if old and given.box is None and given.ids == [self._propagator.background]:
            labels = np.full_like(given.seeds, given.ids[0])  # The last object has been erased.
        else:
            labels = self._propagator.solve(time, given)
        if not old:
            self._propagator = replace(self._propagator, background=background_of(labels))
        return front_at(keyframe, labels, given, self._propagator)

    def _completed(self, marked: Marked, old: FrameState) -> Marked:
        """Add seeds to a correction for everything that it leaves unchanged."""
        borrowed = next(one for one in self._keyframes if one.time == old.seed_frame).region_seeds()
        seeds, background = marked.seeds, self._propagator.background
        if not (borrowed == background).any():
            borrowed = np.full(borrowed.shape, background, borrowed.dtype)
            borrowed[..., 1:-1, 1:-1] = 0
        first = self._keyframes[0]
        radius = max((one.shape.radius for one in first.fronts[first.time].moving), default=0.0)
        dabs = shapes_of(label(seeds * (seeds != background)), self._propagator.spacing)
        borrowed = clear_of(borrowed, [one.shape for one in old.seen], 2.0)
        far = clear_of(borrowed, list(dabs.values()), 1.5 * radius)
        own = cores(old.seen, seeds)
        return Marked(np.where(own, own, far if far.any() else borrowed))

    def _step(
        self,
        keyframe: Keyframe,
        front: Front,
        time: int,
        tick: Callable[[], None],
        inward: bool,
        propagates: bool,
    ) -> Front:
        """Advance a frame. Towards the first keyframe, earlier tracks take over where likelier."""
        old, replaced, moving = keyframe.before.get(time), front.replaced, list(front.moving)
        earlier = old.tracks if old else ()
        if inward:
            redone = (one for one in earlier if one.name in front.replaced)
            replaced -= {one.name for one in redone if stays_unchanged(one, time, keyframe)}
            held = front.replaced - replaced
            moving = [one for one in moving if one.name not in held]
        divisions = list(old.divisions if old else ())
        if time > front.state.time:  # A replaced line takes the sisters that it bore with it.
            replaced |= {
                one.name for one in earlier if one.name[-1] == time and one.name[:-1] in replaced
            }
        others = [one for one in earlier if one.seen and one.name not in replaced]
        settled = ShapeIndex(one.shape for one in others)
        divisions = [one for one in divisions if not one.mother == one.daughter in replaced]
        if moving:
            stepper = Stepper(self._frame, self._length, tick)
            moving, found = stepper.step(moving, front.state.time, time, others)
            divisions += found
            replaced |= {one.name for one in moving}
        moving = [m for m in moving if not (m.seen and settled.covering(m.shape))]
        base, seed_frame = (old.base, old.seed_frame) if old else (front.state.base, keyframe.time)
        if propagates and (not old or old.pinned is None):
            moving, base = self._propagator.propagate(keyframe, time, moving, settled.shapes)
            seed_frame = keyframe.time
        tracks = (*(one for one in earlier if one.name not in replaced), *moving)
        rejoined = {
            own.name
            for own in moving
            if old and not propagates and (one := old.named.get(own.name))
            if one.seen and own.seen and one.shape.iou(own.shape) > 0.95
        }
        state = FrameState(
            time, base, seed_frame, tracks, old.pinned if old else None, tuple(divisions)
        )
        return Front(state, tuple(m for m in moving if m.name not in rejoined), replaced - rejoined)
