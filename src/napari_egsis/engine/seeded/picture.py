"""Preprocessing: an image's normalised colors and its superpixels, at full resolution."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.colors import blur, scale_colors, to_colors
from napari_egsis.engine.image.intensity import levels_of
from napari_egsis.engine.image.layout import Layout
from napari_egsis.engine.seeded.superpixels.connectivity import merge_fragments
from napari_egsis.engine.seeded.superpixels.hierarchy import Hierarchy
from napari_egsis.engine.seeded.superpixels.regions import Superpixels, measure
from napari_egsis.engine.seeded.superpixels.slic import grid_of, slic
from napari_egsis.engine.seeded.superpixels.split import split_mixed
from napari_egsis.settings import Settings

VERTEX_BUDGET = 60_000
_MAX_WIDTH = 12
"""Vertices wider than this many pixels are merged from superpixels of `_FINE_WIDTH`."""
_FINE_WIDTH = 8
_MIN_WIDTH = 3
_SLIC_ROUNDS = {"refined": 2, "thesis": 10}


@dataclass(frozen=True)
class Picture:
    """An image with its superpixels. `levels` and `colors` are both (channel, z, y, x)."""

    spacing: Array
    side: float
    """The usual width of a vertex, in the units of `spacing`."""
    grain: float
    """The usual width of a superpixel, in the same units."""
    levels: Array
    colors: Array
    superpixels: Superpixels
    hierarchy: Hierarchy

    def coarse(self) -> "Picture":
        """This picture with the hierarchy's coarsest groups as its superpixels."""
        if not self.hierarchy.parents:
            return self
        labels = self.hierarchy.top(len(self.superpixels)).take(self.superpixels.labels)
        merged = measure(labels, self.colors, self.spacing)
        return replace(self, grain=self.side, superpixels=merged, hierarchy=Hierarchy([], [], []))


def read_colors(image: Any, layout: Layout, *, thesis: bool = False) -> tuple[Array, Array]:
    """An image's levels and its normalised colors."""
    levels = levels_of(image, layout, thesis=thesis)
    colors = to_colors(levels)
    if not thesis:
        scale_colors(colors)
    return levels, colors


def prepare_picture(levels: Array, colors: Array, layout: Layout, settings: Settings) -> Picture:
    thesis, spacing, shape = settings.method == "thesis", np.array(layout.spacing), colors.shape[1:]
    side = _vertex_side(np.array(shape), spacing, settings)
    grain = side if thesis or side <= _MAX_WIDTH else _FINE_WIDTH
    grid, blurred = grid_of(shape, spacing, grain), blur(colors, settings.sigma / spacing)
    labels = slic(blurred, spacing, grain, settings.compactness, _SLIC_ROUNDS[settings.method])
    smallest = int((shape / grid).prod() / 4)
    if not thesis:  # Details are judged without the blur.
        blurred, smallest = colors, max(smallest, 2 * int(grain > 2))
        split_mixed(labels, int(grid.prod()), colors)
    labels = merge_fragments(labels, blurred, smallest, keep_detail=not thesis)
    superpixels = measure(labels, colors, spacing, corners=not thesis)
    budget = max(VERTEX_BUDGET, settings.superpixels)
    wanted = int(grid_of(shape, spacing, side).prod()) if grain < side else 2 * budget
    hierarchy = Hierarchy.fit(
        superpixels,
        spacing,
        settings.compactness / side,
        len(superpixels) if thesis else wanted,
        max(budget, wanted),
    )
    return Picture(spacing, side, grain, levels, colors, superpixels, hierarchy)


def _vertex_side(shape: Array, spacing: Array, settings: Settings) -> float:
    """The vertex width that gives the widest plane its superpixels, within the vertex budget."""
    extents = np.sort((shape * spacing)[shape > 1])[-2:]
    if len(extents) == 0:
        return 1.0
    side = (extents.prod() / settings.superpixels) ** (1 / len(extents))
    if len(extents) == 2 and side > extents[0]:
        side = extents[1] / settings.superpixels
    if settings.method == "refined":
        if settings.reach == "image":  # Objects that occur in large numbers are small.
            side = min(side / 2, _FINE_WIDTH)
        side = max(side, min(_MIN_WIDTH, extents[-1] / 16))
    side = max(side, 1)
    budget = max(VERTEX_BUDGET, settings.superpixels)
    while np.clip(shape * spacing / side, 1, shape).prod() > budget:
        side *= 1.05
    return float(side)
