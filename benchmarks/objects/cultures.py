"""Generated cell cultures with known cells and nuclei, and simulated nuclei and strokes."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import regionprops
from skimage.segmentation import find_boundaries


class Culture(NamedTuple):
    image: np.ndarray
    """The channels are last."""
    nuclei: np.ndarray
    cells: np.ndarray
    spacing: tuple[float, ...] | None = None


def culture(
    stain,
    seed,
    shape=(512, 512),
    radius=24,
    crowding=0.6,
    spacing=None,
    noise=0.08,
    glow=0.0,
    nucleus=0.5,
):
    """Uneven cells with a stain of the "cytoplasm" or the "membrane", and one of the DNA.

    `crowding` is the cells' summed size over the image's, before they press on each other. `glow`
    is the strength of scattered light, and `nucleus` the nuclei's width over the cells'.
    """
    random, ndim = np.random.default_rng(seed), len(shape)
    steps = np.array(spacing or (1,) * ndim, float)

    def field(width):
        values = ndimage.gaussian_filter(random.normal(size=shape), width / steps, mode="wrap")
        return values / values.std()

    places = np.stack([a * s for a, s in zip(np.indices(shape), steps, strict=True)], axis=-1)
    places += np.stack([0.12 * radius * field(radius / 2) for _ in shape], axis=-1)
    count, centres = crowding * np.prod(shape * steps) / ((ndim + 1) * radius**ndim), []
    for centre in random.random((int(30 * count), ndim)) * shape * steps:
        if len(centres) < count and all(np.linalg.norm(centre - c) > 1.2 * radius for c in centres):
            centres.append(centre)
    depth, cells = np.ones(shape), np.zeros(shape, np.uint16)
    for number, centre in enumerate(centres, 1):
        box = tuple(slice(max(int((c - 3 * radius) / s), 0), int((c + 3 * radius) / s))
                    for c, s in zip(centre, steps, strict=True))  # fmt: skip
        turn = np.linalg.qr(random.normal(size=(ndim, ndim)))[0]
        axes = radius * random.lognormal(0, 0.28, ndim).clip(0.55, 1.9)
        own = np.linalg.norm((places[box] - centre) @ turn / axes, axis=-1)
        cells[box][own < depth[box]] = number
        np.minimum(depth[box], own, out=depth[box])
    nuclei, seams = nuclei_in(cells, random, steps, nucleus), find_boundaries(cells)
    levels = np.append(0, random.lognormal(0, 0.35, len(centres)))[cells]
    if stain == "membrane":
        body = 0.1 * levels + 1.5 * seams * (1 + 0.4 * field(radius / 4)).clip(0)
    else:
        body = levels * (1 - 0.65 * depth**2) * (1 + 0.15 * field(2)) * (1 - 0.3 * seams)
        body *= np.where(nuclei, random.uniform(0.4, 1.6), 1)
    body += glow * ndimage.gaussian_filter(body, radius / 2 / steps)
    channels = [body + 0.08 * field(4 * radius), (nuclei > 0) * (1 + 0.15 * field(2))]
    blurred = np.stack([ndimage.gaussian_filter(one, 1.2) for one in channels], axis=-1)
    image = 1000 + 1000 * random.normal(blurred, noise)
    cells[~np.isin(cells, nuclei)] = 0
    return Culture(image.astype(np.float32), nuclei, cells, spacing)


def nuclei_in(cells, random, steps=1.0, width=0.5):
    """An ellipse at a random place in each cell, half as elongated as the cell."""
    nuclei = np.zeros_like(cells)
    for cell in regionprops(cells):
        depth = ndimage.distance_transform_edt(np.pad(cell.image, 1), steps)
        depth = depth[(slice(1, -1),) * cells.ndim]
        if cell.area < 30:
            continue
        places, depth = np.argwhere(cell.image) * steps, depth[cell.image]
        spreads, turn = np.linalg.eigh(np.cov(places.T) + 0.1 * np.eye(cells.ndim))
        offsets = (places - random.choice(places[depth >= 0.7 * depth.max()])) @ turn
        away = np.linalg.norm(offsets / spreads**0.25, axis=1)
        own = (away <= np.quantile(away, width**cells.ndim)) & (depth > min(1, depth.max() / 2))
        nuclei[*cell.coords[own].T] = cell.label
    return nuclei


def strokes(kind, nuclei, cells, seed):
    """Seeds of a `kind`: "none", "background", or that with five "scribbles" or "whole cells"."""
    random, seeds = np.random.default_rng(seed), np.zeros(cells.shape, np.uint8)

    def scribble(allowed, length, value):
        if allowed.any():
            start, way = random.choice(np.argwhere(allowed)), random.normal(size=cells.ndim)
            way[:-2] = 0
            line = start + np.outer(np.arange(-length, length) / 2, way / np.linalg.norm(way))
            drawn = np.zeros(cells.shape, bool)
            drawn[*line.round().astype(int).clip(0, np.array(cells.shape) - 1).T] = True
            seeds[ndimage.maximum_filter(drawn, 3, axes=(-2, -1)) & allowed] = value

    if kind != "none":
        free = ndimage.minimum_filter(cells == 0, 7, axes=(-2, -1))
        for _ in range(4):
            scribble(free, 100, 1)
    for number in random.choice(np.unique(nuclei)[1:], 5, replace=False):
        if kind == "whole cells":
            seeds[cells == number] = 2
        elif kind == "scribbles":
            own = (cells == number) & (nuclei == 0)
            scribble(ndimage.minimum_filter(own, 5, axes=(-2, -1)), 20, 2)
    return seeds
