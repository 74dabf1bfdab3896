"""Grow cells around nuclei: by a distance, or along the image's evidence."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import MAX_CHANNELS, Domain, Model
from napari_egsis.engine.growing.crops import (
    Crop,
    GrowthExample,
    crop_of,
    even_tiles,
    training_crops,
    usual_radius,
)
from napari_egsis.engine.growing.expansion import expand, limited, numbered, rooted
from napari_egsis.engine.growing.grid import BlockGrid, pixel_size
from napari_egsis.engine.growing.learning import learn
from napari_egsis.engine.growing.model import CellModel, classified
from napari_egsis.engine.growing.solving import CELL, cell_shares, territories
from napari_egsis.engine.image.channels import chosen_channels
from napari_egsis.engine.progress import Progress, silent
from napari_egsis.errors import InputError
from napari_egsis.settings import Settings

__all__ = ["Growth", "GrowthExample", "expand"]

_REACH = {2: 8, 3: 4}
"""In a plane and in a volume, a cell reaches at most this many times as far as the usual one."""
_PLANE_TILE, _VOLUME_TILE = (1, 768, 768), (64, 160, 160)
"""A window is worked through in tiles of this many blocks, which bounds the memory in use."""


@dataclass(frozen=True, eq=False)
class Growth:
    """A fitted way to grow cells, which serves all images of an experiment."""

    domain: Domain
    radius: float
    """The radius of the usual nucleus, in the unit of the domain's spacing or else in pixels."""
    model: CellModel
    distance: float | None = None
    """How far a cell may reach beyond its nucleus, in the same unit."""

    @classmethod
    def fit(
        cls,
        examples: Sequence[GrowthExample],
        domain: Domain,
        settings: Settings,
        progress: Progress = silent,
        classifier: Model | None = None,
        distance: float | None = None,
    ) -> Self:
        """Learn from the nuclei and the strokes, or take the cells' area from a `classifier`."""
        if classifier:
            domain = replace(classifier.domain, spacing=classifier.domain.spacing or domain.spacing)
        else:
            used = chosen_channels(settings.channels, domain.channels, domain.channel_names)
            domain = replace(domain, used=used)
        if (count := len(domain.used) or domain.channels) > MAX_CHANNELS:
            raise InputError(
                f"The images have {count:,} channels, and cells are grown on at most "
                f"{MAX_CHANNELS}. Check which axis holds the channels, or choose some."
            )
        radius = usual_radius(examples, domain)
        tick = partial(progress, "Learning what the cells look like", 0.5)
        model = learn(list(training_crops(examples, domain, radius, count)), classifier, tick)
        return cls(domain, radius, model, distance)

    @property
    def halo(self) -> int:
        """The pixels along y and x that `cells` must see around a tile, at the fit's pixel size."""
        return math.ceil(self._margin * self.radius / min((self.domain.spacing or (1.0,))[-2:]))

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(ascii(_plain(self)).encode()).hexdigest()[:16]

    def cells(
        self,
        image: ClassifierImage,
        window: Window,
        nuclei: Array,
        seeds: Array | None,
        tick: Callable[[], None] = lambda: None,
    ) -> Array:
        """The cells in a window, under the ids of their nuclei."""
        ids, numbers = numbered(nuclei)
        spacing, cells = pixel_size(image, self.domain), np.zeros_like(numbers)
        grid = BlockGrid.of(spacing, self.radius)
        margin = grid.blocks(self._margin) * grid.block
        size = np.multiply(_VOLUME_TILE if self.domain.ndim == 3 else _PLANE_TILE, grid.block)
        for tile in even_tiles(window, np.maximum(size, 2 * margin)):
            tick()
            wide = tile.grown(margin, image.pixels.shape[1:]).common(window) or tile
            crop, own, marks = crop_of((image, window, numbers, seeds), wide, self.domain, grid)
            if own.any():
                found = self._grown(crop, own, marks, tick)
                cells[tile.within(window)] = found[tile.within(crop.view.window)]
        if self.distance is not None:
            cells = limited(cells, numbers, self.distance, spacing)
        return ids[rooted(cells, numbers)]

    @property
    def _reach(self) -> float:
        return max(_REACH[self.domain.ndim] * self.model.extent, (self.distance or 0) / self.radius)

    @property
    def _margin(self) -> float:
        """The halo in nuclear radii, which holds a cell's reach and its nucleus."""
        return self._reach + 2

    def _grown(self, crop: Crop, nuclei: Array, seeds: Array, tick: Callable[[], None]) -> Array:
        """The cells of a crop. They, `nuclei` and `seeds` are in pixels, and not in blocks."""
        model, grid = self.model, crop.view.grid
        given = classified(model.classifier, crop.view, tick)
        evidence = model.evidence(crop.view.features(model.channels), crop.away, given)
        tick()
        shares = cell_shares(evidence, crop.nuclei, crop.seeds, crop.away <= self._reach, grid)
        tick()
        cells = territories(crop.nuclei, crop.seeds, shares > 0.5, evidence, grid)
        rims = ndimage.maximum_filter(cells, np.where(grid.block > 1, 3, 1))
        cells = np.where(cells, cells, rims)  # So that the interpolated shares set the outline.
        inside = np.where(seeds > 0, seeds == CELL, grid.enlarged(shares, nuclei.shape) > 0.5)
        return np.where(nuclei, nuclei, grid.enlarged_labels(cells, nuclei.shape) * inside)


def _plain(value: Any) -> Any:
    """A model as nested lists of plain values, with a hash for each array."""
    if is_dataclass(value):
        return [_plain(getattr(value, one.name)) for one in fields(value) if one.repr]
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return _plain(sorted(value.items()))
    if isinstance(value, tuple | list):
        return [_plain(one) for one in value]
    return value.item() if isinstance(value, np.generic) else value
