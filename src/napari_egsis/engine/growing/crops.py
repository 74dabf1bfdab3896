"""Cut images into parts on the grid of blocks, to learn from or to grow cells in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.growing.expansion import numbered
from napari_egsis.engine.growing.features import View
from napari_egsis.engine.growing.grid import BlockGrid, pixel_size
from napari_egsis.engine.growing.solving import CELL
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError

GrowthExample = tuple[ClassifierImage, Window, Array, Array | None]
"""An image, a window of it, and the nuclei and the seeds in that window."""
_SMALLEST = 3
"""Nuclei count as having at least this radius in pixels, since they may be mere points."""
_PLANE_CROP, _VOLUME_CROP = (1, 384, 384), (32, 96, 96)
"""The crops of a fit are at most this large, in blocks."""
_PAINTED_CROPS, _ENOUGH = 12, 2**18
"""A fit takes up to this many crops with strokes, and others until it has this many blocks."""


@dataclass(frozen=True, eq=False)
class Crop:
    """A part of an image with its nuclei and its seeds, in blocks."""

    view: View
    nuclei: Array
    seeds: Array
    away: Array
    """The distance to the nearest nucleus, in nuclear radii."""


def usual_radius(examples: Sequence[GrowthExample], domain: Domain) -> float:
    """The radius of the disc or ball that is as large as the median nucleus."""
    radii = []
    for image, _, nuclei, _ in examples:
        spacing = pixel_size(image, domain)[-domain.ndim :]
        sizes = np.unique(nuclei[nuclei > 0], return_counts=True)[1] * spacing.prod()
        own = (sizes / (np.pi if domain.ndim == 2 else 4 / 3 * np.pi)) ** (1 / domain.ndim)
        radii += np.maximum(own, _SMALLEST * spacing.min()).tolist()
    if not radii:
        raise InputError("There are no nuclei to grow cells around. Find the nuclei first.")
    return float(np.median(radii))


def training_crops(
    examples: Sequence[GrowthExample], domain: Domain, radius: float, channels: int
) -> Iterator[Crop]:
    """The crops to learn from: that with most nuclei, those with strokes, and perhaps more."""
    size = np.array(_VOLUME_CROP if domain.ndim == 3 else _PLANE_CROP)
    size[1:] = size[1:] / np.sqrt(max(channels / 3, 1))
    offers = []
    for example in examples:
        image, window, nuclei, seeds = example
        grid = BlockGrid.of(pixel_size(image, domain), radius)
        for tile in even_tiles(window, size * grid.block):
            inner = tile.within(window)
            painted = 0 if seeds is None else np.count_nonzero(seeds[inner])
            offers.append((painted, np.count_nonzero(nuclei[inner]), example, tile, grid))
    offers.sort(key=lambda offer: -offer[1])
    offers[1:] = sorted(offers[1:], key=lambda offer: -offer[0])
    blocks = 0
    for number, (painted, filled, example, tile, grid) in enumerate(offers):
        if (painted and number <= _PAINTED_CROPS) or (filled and blocks < _ENOUGH):
            crop, *_ = crop_of(example, tile, domain, grid)
            blocks += crop.nuclei.size
            yield replace(crop, nuclei=numbered(crop.nuclei)[1])


def crop_of(
    example: GrowthExample, part: Window, domain: Domain, grid: BlockGrid
) -> tuple[Crop, Array, Array]:
    """A part of an example in whole blocks, with its nuclei and its seeds at the pixels too."""
    image, window, nuclei, seeds = example
    part = part.grown(0, image.pixels.shape[1:], grid.block)
    nuclei = placed(nuclei, window, part)
    seeds = np.zeros(part.shape, np.uint8) if seeds is None else placed(seeds, window, part)
    seeds = np.minimum(seeds, CELL).astype(np.uint8)
    marks = np.where(grid.pooled(seeds == BACKGROUND), np.uint8(BACKGROUND), grid.pooled(seeds))
    pooled = grid.pooled(nuclei)
    crop = Crop(View(image, domain, grid, part), pooled, marks, grid.distances(pooled))
    return crop, nuclei, seeds


def even_tiles(window: Window, largest: Array) -> Iterator[Window]:
    """The fewest tiles of about equal size that cover a window."""
    shape = np.array(window.shape)
    return window.tiles((-(-shape // -(-shape // largest))).tolist())
