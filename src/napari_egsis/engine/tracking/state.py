"""The result of tracking in one frame, and the seeds that are derived from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.shapes import ObjectMask
from napari_egsis.engine.tracking.stepping.branching import Division
from napari_egsis.engine.tracking.stepping.tracks import OutlineTrack, TrackName


@dataclass(frozen=True, eq=False)
class FrameState:
    time: int
    base: Array
    """The classes under the objects: the background, and any regions."""
    seed_frame: int
    """The keyframe whose seeds gave the `base` labels."""
    tracks: tuple[OutlineTrack, ...] = ()
    pinned: Array | None = None
    """On a keyframe, the classes that no track overrules, and 0 elsewhere."""
    divisions: tuple[Division, ...] = ()
    """The divisions that were found on the way into this frame."""

    @cached_property
    def seen(self) -> list[OutlineTrack]:
        return [track for track in self.tracks if track.seen]

    @cached_property
    def named(self) -> dict[TrackName, OutlineTrack]:
        return {track.name: track for track in self.tracks}

    @property
    def uncertainty(self) -> float:
        tracks = self.tracks if self.pinned is None else ()
        return max((track.uncertainty for track in tracks), default=0.0)

    def labels(self) -> Array:
        highest = max((track.name[0] for track in self.tracks), default=0)
        fits = highest <= np.iinfo(self.base.dtype).max
        labels = self.base.astype(self.base.dtype if fits else np.min_scalar_type(highest))
        for track in self.seen:
            track.shape.paint(labels, track.name[0])
        return labels if self.pinned is None else np.where(self.pinned, self.pinned, labels)


def cores(tracks: Sequence[OutlineTrack], seeds: Array) -> Array:
    """Add each object's core to `seeds`, except near a seed of another class."""
    highest = max((track.name[0] for track in tracks), default=0)
    joined = seeds.astype(np.result_type(seeds, np.min_scalar_type(highest)))
    for track in tracks:
        shape, kind = track.shape, track.name[0]
        window = shape.around(1, seeds.shape)
        depth, own = shape.depth(window), seeds[window.slices]
        core = (depth >= depth.max() / 2) & (own == 0)
        if (against := (own > 0) & (own != kind) & (depth > 0)).any():
            core &= ndimage.distance_transform_edt(~against, shape.spacing) > shape.thickness
        joined[window.slices][core] = kind
    return joined


def clear_of(seeds: Array, shapes: Sequence[ObjectMask], margin: float) -> Array:
    """Remove the seeds that lie on the shapes, or within a `margin` of them."""
    left = seeds.copy()
    for shape in shapes:
        window = shape.around(margin, seeds.shape)
        if window.common(Window.whole(seeds.shape)) and left[window.slices].any():
            left[window.slices][shape.depth(window) > -margin] = 0
    return left
