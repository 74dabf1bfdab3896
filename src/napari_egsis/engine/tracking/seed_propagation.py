"""Reuse a keyframe's seeds on other frames, for regions and for objects that do not move."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.tracking.keyframes import Keyframe
from napari_egsis.engine.tracking.marks import Marked, objects_in, regions_in
from napari_egsis.engine.tracking.shapes import ObjectMask, ShapeIndex
from napari_egsis.engine.tracking.state import clear_of, cores
from napari_egsis.engine.tracking.stepping.frames import FrameImage
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack

_SAME = 0.8
"""The IoU from which two outlines are taken for the same."""
_FOUND = 0.6
"""Above this IoU, the propagated seeds have found an object that did not match its template."""
_IN_PLACE = 0.95
"""An object's seeds are propagated while it still covers this share of them."""


@dataclass(frozen=True, eq=False)
class SeedPropagator:
    solve: Callable[[int, Marked], Array]
    frame: Callable[[int], FrameImage]
    spacing: Array
    local: bool
    """Whether a result holds only what was marked, and no look-alikes."""
    background: int = 0

    def objects(
        self, labels: Array, marked: Marked, single: Collection[int] = ()
    ) -> list[tuple[int, ObjectMask]]:
        return objects_in(
            labels, marked.seeds, self.background, self.spacing, unmarked=self.local, single=single
        )

    def base(self, labels: Array, found: list[tuple[int, ObjectMask]]) -> Array:
        """The base labels: the classes that lie under the objects that were `found`."""
        base = labels.copy()
        for _, shape in found:
            shape.paint(base, self.background)
        plain = self.local and not regions_in(label(np.where(base == self.background, 0, base)))
        return _filled(labels, self.background) if plain else base

    def propagate(
        self, keyframe: Keyframe, time: int, tracks: list[OutlineTrack], settled: list[ObjectMask]
    ) -> tuple[list[OutlineTrack], Array]:
        """A frame's tracks and base labels. The seeds outline objects that are still under them."""
        marked, base = keyframe.marked, keyframe.fronts[keyframe.time].state.base
        seen = [one for one in tracks if one.seen]
        present = seen or any(one.home is not None for one in tracks) or not keyframe.strokes
        if present and all(
            _in_place(one, keyframe.strokes.get(one.name), base.shape) for one in seen
        ):
            labels = self.solve(time, marked)
            found = self.objects(labels, marked) if tracks else []
            index, tracks = ShapeIndex(shape for _, shape in found), tracks.copy()
            for n, one in enumerate(tracks):
                near = [found[k] for k in index.indices(one.shape.window)]
                tracks[n] = _redrawn(
                    one, self.frame(time), near, len(keyframe.strokes.get(one.name, ()))
                )
            if all(one.seen for one in tracks) or not self.local:
                return tracks, self.base(labels, found)
        if is_constant(base):
            return tracks, base
        seeds = clear_of(keyframe.region_seeds(), [*settled, *(one.shape for one in seen)], 2.0)
        if not self.local:
            seeds = cores(seen, seeds) if seen else marked.seeds
        if len(ids := Marked(seeds).ids) < 2:
            return tracks, _filled(base, ids[0] if ids else self.background)
        return tracks, self.solve(time, Marked(seeds))


def is_constant(base: Array) -> bool:
    return not any(base.strides)


def _filled(like: Array, kind: int) -> Array:
    """A constant array like `like`, which takes no memory."""
    return np.broadcast_to(np.array(kind, like.dtype), like.shape)


def _in_place(track: OutlineTrack, strokes: Array | None, frame: tuple[int, ...]) -> bool:
    if strokes is None:  # The object was born after its keyframe.
        return False
    if track.home is not None and np.linalg.norm(track.shape.centre - track.home) < 1.5:
        return True
    places = np.transpose(np.unravel_index(strokes, frame)) - track.shape.window.starts
    inside = ((places >= 0) & (places < track.shape.mask.shape)).all(axis=1)
    return bool(track.shape.mask[*places[inside].T].sum() >= _IN_PLACE * len(strokes))


def _redrawn(
    track: OutlineTrack, frame: FrameImage, found: list[tuple[int, ObjectMask]], painted: int
) -> OutlineTrack:
    """Give a track the outline that the seeds found. A missed object must also stand out there."""
    candidates = (shape for kind, shape in found if kind == track.name[0])
    shape = max(candidates, key=track.shape.iou, default=None)
    if not shape or shape.iou(track.shape) <= (_SAME if track.seen else _FOUND):
        return track
    if not track.seen:
        near = (np.linalg.norm(x.place - shape.centre) < shape.radius for x in track.distractors)
        beyond_stroke = track.home is not None and shape.size >= 2 * painted
        if not beyond_stroke or any(near) or not track.shows(frame, shape):
            return track
    motion = replace(track.motion, place=shape.centre, missed=0)
    uncertainty = min(track.uncertainty, 1 - shape.iou(track.shape))
    return replace(
        track, shape=shape, form=shape, template=None, motion=motion, uncertainty=uncertainty
    )
