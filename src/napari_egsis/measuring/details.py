"""The columns that need each object whole, for a plane or a volume of any size."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.measuring.columns import Columns
from napari_egsis.measuring.medians import background_margin, medians
from napari_egsis.measuring.owners import owned_tiles
from napari_egsis.measuring.polygons import polygon_measures
from napari_egsis.measuring.polyhedra import polyhedron_measures
from napari_egsis.measuring.runs import Runs
from napari_egsis.measuring.skeletons import SUMS, length_and_width, skeleton_sums
from napari_egsis.measuring.sums import Sums
from napari_egsis.measuring.tiles import TileCallback, read_labels, readable

_LARGEST = 2**25
"""An object whose box has more pixels is not held whole."""
_TILES = {2: ((1, 2048, 2048), 128), 3: ((128, 256, 256), 48)}
"""The tiles for the skeletons of such objects, and their halo in the finest pixels."""
_THICKEST = 1 / 4
"""A radius of more than this share of the halo could make a skeleton depend on the tiles."""


@dataclass(frozen=True, eq=False)
class Details:
    """The (z, y, x) objects of one frame. For a plane, `spacing` has no z."""

    objects: Any
    sums: Sums
    spacing: tuple[float, ...]
    tick: TileCallback
    classes: Collection[int] | None = None
    """For regions, the ids that get a row. They have no hull, neighbour or background."""

    def shape_columns(self) -> Columns:
        counts = self.sums.counts
        hulls, sums = (np.full((n, len(counts)), np.nan) for n in (3, SUMS))
        measure_hulls = polygon_measures if len(self.spacing) == 2 else polyhedron_measures
        for rows, _, runs in self._held(0):
            sums[:, rows] = skeleton_sums(runs, self.spacing)[0]
            if self.classes is None:
                hulls[:, rows] = measure_hulls(runs, self.spacing)
        large = np.flatnonzero(self._wanted & self._too_large)
        sums[:, large] = self._skeletons_in_tiles(large)
        length, width = length_and_width(sums, counts, self.spacing)
        return {
            "solidity": counts / hulls[0],
            "feret_diameter_max": hulls[1],
            "feret_diameter_min": hulls[2],
            "skeleton_length": length,
            "width": width,
            "neighbor_distance": self._neighbor_distances(),
        }

    def intensity_columns(self, channel: Any, name: str, values: Sums, suffix: str) -> Columns:
        """The columns of a (z, y, x) channel, whose finite `values` have been summed."""
        median, background, mean, total = np.full((4, len(self.sums.ids)), np.nan)
        pixels, around = readable(channel, name), self.classes is None
        for rows, window, runs in self._held(background_margin(self.spacing) * around):
            own = pixels[(0, *window.slices)]
            median[rows], background[rows] = medians(runs, own, self.spacing, around=around)
        rows = np.searchsorted(self.sums.ids, values.ids)
        mean[rows] = values.means()[:, 0] - background[rows]
        total[rows] = values.totals[0] - values.counts * background[rows]
        return {
            f"intensity_median{suffix}": median,
            f"intensity_background{suffix}": background,
            f"intensity_corrected_mean{suffix}": mean,
            f"intensity_corrected_total{suffix}": total,
        }

    @cached_property
    def _boxes(self) -> Array:
        boxes = np.zeros((len(self.sums.ids), 2, 3), np.int64)
        boxes[..., -len(self.spacing) :] = np.transpose(
            [self.sums.lowest, self.sums.highest], (2, 0, 1)
        )
        boxes[:, 1] += 1
        return boxes

    @cached_property
    def _too_large(self) -> Array:
        return (self._boxes[:, 1] - self._boxes[:, 0]).prod(axis=1) > _LARGEST

    @cached_property
    def _wanted(self) -> Array:
        ids = self.sums.ids
        return np.isin(ids, ids if self.classes is None else np.fromiter(self.classes, ids.dtype))

    @cached_property
    def _groups(self) -> list[tuple[Array, Window]]:
        """The objects that can be held, by window. Long ones share a window if that saves work."""
        held, groups = np.flatnonzero(self._wanted & ~self._too_large), []
        for rows, window in owned_tiles(self._boxes[held], self.objects.shape, 0):
            groups.append((held[rows], window))
            while len(groups) > 1:
                (first, a), (second, b) = groups[-2:]
                both = Window.of(np.minimum(a.starts, b.starts), np.maximum(a.stops, b.stops))
                apart = math.prod(a.shape) + math.prod(b.shape)
                if math.prod(both.shape) > min(0.75 * apart, _LARGEST):
                    break
                groups[-2:] = [(np.union1d(first, second), both)]
        return groups

    def _held(self, margin: Any) -> Iterator[tuple[Array, Window, Runs]]:
        ids = readable(self.objects, "The objects")
        for rows, box in self._groups:
            self.tick()
            window = box.grown(margin, self.objects.shape)
            labels = read_labels(ids, window)
            yield rows, window, Runs.of(labels, self.sums.ids[rows], len(self.spacing))

    def _skeletons_in_tiles(self, rows: Array) -> Array:
        """The skeletons' sums for objects of any size. They are NaN for one that is too thick."""
        sums, shape, ndim = np.zeros((SUMS, len(rows))), self.objects.shape, len(self.spacing)
        (tile, halo), boxes = _TILES[ndim], self._boxes[rows]
        margin = [0] * (3 - ndim) + [max(halo * min(self.spacing) // s, 8) for s in self.spacing]
        ids = readable(self.objects, "The objects")
        for core in Window.whole(shape).tiles(tile) if len(rows) else ():
            meets = ((boxes[:, 0] < core.stops) & (boxes[:, 1] > core.starts)).all(axis=1)
            if not len(due := np.flatnonzero(meets & ~np.isnan(sums[0]))):
                continue
            self.tick()
            window = core.grown(margin, shape)
            runs = Runs.of(read_labels(ids, window), self.sums.ids[rows[due]], ndim)
            if len(runs.starts):
                inner = core.moved(np.negative(window.starts))
                found, radii = skeleton_sums(runs, self.spacing, inner)
                sums[:, due] += np.where(radii > _THICKEST * halo, np.nan, found)
        return sums

    def _neighbor_distances(self) -> Array:
        if len(self.sums.ids) < 2 or self.classes is not None:
            return np.full(len(self.sums.ids), np.nan)
        centroids = self.sums.means() * self.spacing
        return KDTree(centroids, balanced_tree=False).query(centroids, [2])[0][:, 0]
