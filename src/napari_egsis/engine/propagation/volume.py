"""A volume, with caches of its prepared slices, their results and the tracks through them."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import levels_of
from napari_egsis.engine.image.layout import Layout, find_layout
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.propagation.correction import corrected
from napari_egsis.engine.propagation.object_model import ObjectModel
from napari_egsis.engine.propagation.refinement import refined
from napari_egsis.engine.propagation.sections import Section
from napari_egsis.engine.propagation.track import SliceTrack
from napari_egsis.settings import Settings

_CACHED_PLANES, _CACHED_TRACKS = 4, 256


class CachedVolume:
    """Every cache is keyed by content, so that no result depends on earlier requests."""

    def __init__(self, image: Array, layout: Layout, prepare: Callable[..., Any]) -> None:
        """`prepare` makes the `Prepared` of a slice, which this module cannot import."""
        self.image, self.layout, self._prepare = image, layout, prepare
        self._planes: dict[Hashable, Any] = {}
        self._results: dict[Hashable, Array] = {}
        self._tracks: dict[Hashable, list[SliceTrack]] = {}
        self._max_results = 3 * min(layout.shape) + 16
        """The cached results then take about as much memory as three volumes of labels."""
        self.solves = 0
        """How many slices have been segmented, not counting those found in the cache."""

    def plane(self, axis: int, index: int, settings: Settings) -> Any:
        key = axis, index, settings.prior
        if key not in self._planes:
            channels = self.layout.channel_axis
            along = axis + (channels is not None and channels <= axis)
            pixels = self.image.take(index, along)
            channels = None if channels is None else channels - (channels > along)
            spacing = np.delete(self.layout.spacing, axis).tolist()
            layout = find_layout(pixels, channels, spacing, 2)
            self._planes[key] = self._prepare(pixels, layout, settings)
        return _use_cached(self._planes, key, _CACHED_PLANES)

    def segment(
        self,
        place: tuple[int, int],
        seeds: Array,
        box: Array | None,
        settings: Settings,
        progress: Progress,
        *,
        wait: bool,
    ) -> tuple[Array, Future[Any] | None]:
        """Segment the slice at an (axis, index). Also return SAM's embedding if it is pending."""
        key = place, settings, _digest(seeds), None if box is None else _digest(box)
        if key not in self._results:
            solution = self.plane(*place, settings).solve(seeds, box, progress, settings, wait=wait)
            self.solves += 1
            if solution.awaited:
                return solution.labels, solution.awaited
            self._results[key] = solution.labels
        return _use_cached(self._results, key, self._max_results), None

    def correct(self, track: SliceTrack, index: int, *masks: Array) -> Array:
        """Call `corrected` with the object model of a track, or return its cached result."""
        key = track.model, index, *map(_digest, masks)
        if key not in self._results:
            self._results[key] = corrected(track.model(), index, *masks)
            self.solves += 1
        return _use_cached(self._results, key, self._max_results)

    def refine(self, place: tuple[int, int], labels: Array, marks: Array, background: int) -> Array:
        """Call `refined` on the slice at an (axis, index), or return its cached result."""
        key = place, _digest(labels), _digest(marks), background
        if key not in self._results:
            self._results[key] = refined(self.levels(place[0]), place[1], labels, marks, background)
        return _use_cached(self._results, key, self._max_results)

    def tracks(
        self, axis: int, index: int, starts: Sequence[tuple[Section, SliceTrack | None]]
    ) -> list[SliceTrack]:
        """The tracks from sections that touch. Each shares its parent's model, or fits its own."""
        shared = [(start, parent and parent.model) for start, parent in starts]
        key = axis, index, *((start.window, _digest(start.odds), model) for start, model in shared)
        if key not in self._tracks:

            def fit(start: Section) -> ObjectModel:
                return ObjectModel(self.levels(axis), index, start)

            tracks = [
                SliceTrack(index, one, model or cache(partial(fit, one))) for one, model in shared
            ]
            for track in tracks:
                near = (one for one in tracks if one.start.window.common(track.start.window))
                track.neighbors = [one for one in near if one is not track]
            self._tracks[key] = tracks
        return _use_cached(self._tracks, key, _CACHED_TRACKS)

    def levels(self, axis: int) -> Array:
        """The volume's levels as (channel, slice, y, x), with `axis` as that of the slices."""
        return np.moveaxis(self._levels, axis + 1, 1)

    @cached_property
    def _levels(self) -> Array:
        return levels_of(self.image, self.layout)


def _digest(values: Array) -> Hashable:
    return values.dtype, hashlib.sha256(np.ascontiguousarray(values).data).digest()


def _use_cached(kept: dict[Hashable, Any], key: Hashable, bound: int) -> Any:
    """Get an entry, and drop the least recently used one if there are more than `bound`."""
    kept[key] = kept.pop(key)
    if len(kept) > bound:
        del kept[next(iter(kept))]
    return kept[key]
