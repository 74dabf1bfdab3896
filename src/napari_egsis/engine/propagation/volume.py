"""A volume as slices, with what has been worked out on them so far."""

import hashlib
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import IntensityRange, channels_of
from napari_egsis.engine.image.layout import Layout, find_layout
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.propagation.correction import revised
from napari_egsis.engine.propagation.sections import Section
from napari_egsis.engine.propagation.template import Template
from napari_egsis.engine.propagation.track import Track
from napari_egsis.settings import Settings

_PLANES, _TRACKS = 4, 256
"""How many are kept."""


class Plane(Protocol):
    """A `Prepared` of one slice."""

    def anticipate(self) -> Future[Any] | None: ...

    def solve(
        self, seeds: Any, box: Any, progress: Progress, settings: Settings, *, wait: bool
    ) -> Any: ...


class Volume:
    """All that it keeps is found by content, so no result depends on what was asked before."""

    def __init__(
        self, image: Array, layout: Layout, prepare: Callable[[Array, Layout, Settings], Plane]
    ) -> None:
        self.image, self.layout, self._prepare = image, layout, prepare
        self._planes: dict[Hashable, Plane] = {}
        self._results: dict[Hashable, Array] = {}
        self._tracks: dict[Hashable, Track] = {}
        self._room = 2 * min(layout.shape) + 16
        """For results, which then take about as much as two volumes of labels."""
        self.solves = 0
        """How many times a slice has been segmented and not recalled."""

    def plane(self, axis: int, index: int, settings: Settings) -> Plane:
        key = axis, index, settings.prior
        if key not in self._planes:
            channels = self.layout.channel_axis
            along = axis + (channels is not None and channels <= axis)
            pixels = self.image.take(index, along)
            channels = None if channels is None else channels - (channels > along)
            spacing = np.delete(self.layout.spacing, axis).tolist()
            layout = find_layout(pixels, channels, spacing, 2)
            self._planes[key] = self._prepare(pixels, layout, settings)
        return _recalled(self._planes, key, _PLANES)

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
        """The labels of the slice at an axis and an index, and what better ones wait for."""
        key = place, settings, _digest(seeds), None if box is None else _digest(box)
        if key not in self._results:
            solution = self.plane(*place, settings).solve(seeds, box, progress, settings, wait=wait)
            self.solves += 1
            if solution.awaited:
                return solution.labels, solution.awaited
            self._results[key] = solution.labels
        return _recalled(self._results, key, self._room), None

    def revise(self, teacher: Track, index: int, *masks: Array) -> Array:
        """As `revised` does, with the template of a track."""
        key = teacher.template, index, *map(_digest, masks)
        if key not in self._results:
            self._results[key] = revised(teacher.template(), index, *masks)
            self.solves += 1
        return _recalled(self._results, key, self._room)

    def track(self, axis: int, index: int, start: Section, teacher: Track | None) -> Track:
        """It has the template of its `teacher`, or else learns one from its start."""
        taught = teacher.template if teacher else None
        key = axis, index, start.window, _digest(start.odds), taught
        if key not in self._tracks:
            template = taught or cache(lambda: Template(self.levels(axis), index, start))
            self._tracks[key] = Track(index, start, template)
        return _recalled(self._tracks, key, _TRACKS)

    def levels(self, axis: int) -> Array:
        """(channel, slice, y, x)."""
        return np.moveaxis(self._levels, axis + 1, 1)

    @cached_property
    def _levels(self) -> Array:
        channels = channels_of(self.image, self.layout)
        may_have_alpha = self.layout.channel_axis == len(self.layout.shape)
        return IntensityRange.fit(channels, may_have_alpha=may_have_alpha).levels(channels)


def _digest(values: Array) -> Hashable:
    return values.dtype, hashlib.sha256(np.ascontiguousarray(values).data).digest()


def _recalled(kept: dict[Hashable, Any], key: Hashable, bound: int) -> Any:
    """The least recently used make room."""
    kept[key] = kept.pop(key)
    if len(kept) > bound:
        del kept[next(iter(kept))]
    return kept[key]
