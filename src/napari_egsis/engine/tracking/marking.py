"""Turn a keyframe's segmentation into tracks, which take over from those that were there."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.keyframes import Front, Keyframe
from napari_egsis.engine.tracking.marks import Marked
from napari_egsis.engine.tracking.seed_propagation import SeedPropagator, is_constant
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.state import FrameState
from napari_egsis.engine.tracking.stepping.branching import Division
from napari_egsis.engine.tracking.stepping.outlining import surroundings
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack, TrackName, marked_on


def front_at(keyframe: Keyframe, labels: Array, given: Marked, propagator: SeedPropagator) -> Front:
    """The tracks that start from a keyframe, whose `labels` come from the `given` marks."""
    time, marked, old = keyframe.time, keyframe.marked, keyframe.before.get(keyframe.time)
    names = {track.name for state in keyframe.before.values() for track in state.tracks}
    seen = old.seen if old else []
    painted = [name for name in names if marked_on(name) is not None]
    counts = Counter(name[0] for name in painted)
    single = {name[0]: name for name in painted if counts[name[0]] == 1}
    found = propagator.objects(labels, given, single)
    base = propagator.base(labels, found)
    struck = {one.name for one in seen if _struck(one, marked.seeds)}
    known = ShapeIndex(one.shape for one in seen)

    def under(shape: ObjectMask, kind: int) -> list[OutlineTrack]:
        return [seen[n] for n in known.covering(shape) if seen[n].name[0] == kind]

    if not keyframe.complete:
        found = [
            (kind, shape)
            for kind, shape in found
            if (shape.under(marked.seeds) == kind).any()
            or any(one.name in struck for one in under(shape, kind))
        ]
    by_class = single if len(single) == len(painted) > 1 else {}
    fresh, index = dict[TrackName, OutlineTrack](), ShapeIndex(shape for _, shape in found)
    for n, (kind, shape) in enumerate(found):
        same = max(under(shape, kind), key=lambda one: one.shape.overlap(shape), default=None)
        name = same.name if same else by_class.get(kind)
        name = name if name and name not in fresh else (kind, len(names), time, n)
        window = surroundings(shape, labels.shape)
        others = [other for other in index.near(window) if other is not shape]
        others += [other for other in known.near(window) if not other.covers(shape)]
        fresh[name] = OutlineTrack.of(name, shape, time, propagator.frame(time), others)
        own = shape.mask & (marked.seeds[shape.window.slices] == kind)
        pixels = np.argwhere(own if own.any() else shape.mask) + shape.window.starts
        keyframe.strokes[name] = np.ravel_multi_index(pixels.T, labels.shape)
    covered = {one.name for one in seen if index.covering(one.shape)}
    replaced = frozenset({*struck, *covered, *fresh})
    staying = [one for one in (old.tracks if old else ()) if one.name not in replaced]
    seed_frame = time if keyframe.complete or not old else old.seed_frame
    if old and not keyframe.complete and is_constant(old.base):
        base = old.base
    tracks = *staying, *fresh.values()
    heirs = {seen[n].name: name for name, one in fresh.items() for n in known.covering(one.shape)}
    divisions = (*(old.divisions if old else ()), *_inherited(keyframe.before, heirs))
    state = FrameState(time, base, seed_frame, tracks, marked.seeds, divisions)
    if keyframe.complete:  # Specks on a keyframe stay as they were segmented.
        background = propagator.background
        specks = (state.labels() == background) & (labels != background)
        state = replace(state, pinned=np.where(specks, labels, marked.seeds))
    return Front(state, tuple(fresh.values()), replaced)


def _struck(track: OutlineTrack, seeds: Array) -> bool:
    under = track.shape.under(seeds)
    return bool(((under > 0) & (under != track.name[0])).any())


def _inherited(
    states: Mapping[int, FrameState], heirs: Mapping[TrackName, TrackName]
) -> Iterator[Division]:
    """The known divisions, for the lines that take over from their daughters under another name."""
    for state in states.values():
        for time, mother, daughter in state.divisions:
            for name in (mother, daughter):
                if heirs.get(name, name) != name:
                    yield Division(time, mother, heirs[name])
