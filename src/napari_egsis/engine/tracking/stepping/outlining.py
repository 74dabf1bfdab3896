"""Redraw an object's outline where it has been placed, from its colors and its last shape.

Colors are learned in the new frame itself, so they may fade. See Bai, Wang, Simons and Sapiro,
"Video SnapCut", 2009, for local color models under a shape prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.morphology import convex_hull_image
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.tracking.shapes import ObjectMask

_BAND = 0.6
"""How far an outline can move in one frame, in thicknesses."""
_CERTAIN = 4.0
"""The log-odds from colors are clipped to this."""
_STAY = 0.5
"""The log-odds that colors must overcome to move an outline at all."""
_CONVEX = 0.98
"""A blob that fills this share of its hull is one object that was partly covered, and not two."""
_EDGE = 4.0
"""In a clump, the strongest edge counts like a neck that is narrower by this many bands."""
_SAMPLES, _ENTRIES = 96, 64
_SWELLING = 1.15
"""While it touches a look-alike, an object may differ from its usual size by this factor."""


@dataclass(frozen=True, eq=False)
class Contour:
    shape: ObjectMask
    score: Array
    """How firmly the object claims each pixel of its shape's window."""
    clarity: float
    """How well colors tell the object from its surroundings, from 0 to 1."""
    contrast: Array
    """How much brighter the object is than its surroundings, in each channel."""
    light: float
    """The contrast, summed over the object. A cell keeps this while its shape changes."""
    neighbors: ObjectMask | None
    """The look-alikes beside the object."""
    crowded: bool
    """Whether the object touches a look-alike."""


def surroundings(shape: ObjectMask, frame: tuple[int, ...]) -> Window:
    """The window in which a shape is redrawn. Objects outside it have no effect on that."""
    return shape.around(2.5 * max(_BAND * shape.thickness, 2.0), frame)


def median(values: Array) -> Array:
    """The median along the last axis. On few values, `np.median` takes several times as long."""
    count = values.shape[-1]
    ordered = np.sort(values)
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)


def redraw(
    pixels: Array, placed: ObjectMask, others: Sequence[ObjectMask], size: float
) -> Contour | None:
    """Redraw a `placed` object of usual `size`, given where the `others` are expected."""
    spacing, band = placed.spacing, max(_BAND * placed.thickness, 2.0)
    if not placed.window.common(Window.whole(pixels.shape[1:])):
        return None
    window = surroundings(placed, pixels.shape[1:])
    depth, taken = placed.depth(window), np.zeros(window.shape, bool)
    for other in others:
        taken |= other.within(window)
    ring = (depth < -band / 2) & (depth > -1.5 * band - spacing.max() / 2)
    if not (ring.any() and depth.max() > 0):
        return None
    inner = depth >= min(band / 2, depth.max())
    colors, inner, ring = (
        pixels[:, *window.slices],
        _prefer_free(inner, taken),
        _prefer_free(ring, taken),
    )
    odds, clarity = _color_odds(colors, inner, ring)
    ground = median(colors[:, ring])
    contrast = median(colors[:, inner]) - ground
    odds = ndimage.gaussian_filter(odds, min(band / 6, 1.0) / spacing)
    prior = _STAY * np.sign(depth) + (_CERTAIN - _STAY) * depth / band
    score, alike = odds + prior, odds + np.maximum(prior, -_STAY) > 0
    core = alike & (depth >= depth.max() / 2)
    beyond = alike & ((depth < -band) | (taken & (depth < -band / 2)))
    own = _basin(colors, alike, core, beyond, spacing, band) & (score > 0)
    if not own.any():
        return None
    neighbors = alike & ~own & (depth < band / 2)
    crowded = bool(
        (neighbors & beyond).any()
        and (ndimage.binary_dilation(own) & _joined(neighbors, beyond)).any()
    )
    if crowded and solidity(joined := _joined(alike, core)) > _CONVEX:
        own = joined & (score > 0)
        crowded = bool(own.sum() > size * _SWELLING and (own & taken).any())
    elif crowded and own.sum() < size / _SWELLING:
        own |= alike & (depth > 0) & ~taken
    elif crowded and own.sum() > size * _SWELLING:
        own &= depth >= np.sort(depth[own])[-max(round(size), 1)]
    pieces, _ = ndimage.label(own, np.ones((3,) * own.ndim))
    own = pieces == np.bincount(pieces[own]).argmax()
    neighbors = alike & ~own & (depth < band / 2)
    shape = ObjectMask.of(own, window.starts, spacing)
    beside = None
    if neighbors.any():
        beside = ObjectMask(window, ndimage.binary_dilation(neighbors) & ~own, spacing)
    score = score[shape.window.within(window)].copy()
    light = float(np.linalg.norm((colors[:, own] - ground[:, None]).sum(axis=1)))
    return Contour(shape, score, clarity, contrast, light, beside, crowded)


def _prefer_free(wanted: Array, taken: Array) -> Array:
    """`wanted` without what is `taken`, unless that leaves too little."""
    free = wanted & ~taken
    return free if free.sum() > wanted.sum() / 8 else wanted


def _color_odds(colors: Array, inside: Array, outside: Array) -> tuple[Array, float]:
    """Each pixel's log-odds from kernel densities, and how well those tell the two sides apart.

    The kernel is wide, so a blurred rim goes to the nearer side: the outline is at half height.
    """
    rows = colors.reshape(len(colors), -1).T
    sides = [rows[_subsample(np.flatnonzero(side))] for side in (inside, outside)]
    width = max(float(median(cdist(*sides, "sqeuclidean").ravel())), 1e-6) / 8
    if len(colors) == 1:
        entries = np.linspace(rows.min(), rows.max(), 4 * _ENTRIES)
        odds = np.interp(rows[:, 0], entries, _density_odds(entries[:, None], sides, width))
    else:
        pieces = np.array_split(rows, len(rows) // _ENTRIES**2 + 1)
        odds = np.concatenate([_density_odds(piece, sides, width) for piece in pieces])
    odds = odds.reshape(inside.shape)
    return odds, float(np.tanh(odds[inside] / 2).mean() - np.tanh(odds[outside] / 2).mean()) / 2


def _density_odds(rows: Array, sides: list[Array], width: float) -> Array:
    squares = [cdist(rows, side, "sqeuclidean").astype(np.float32) / width for side in sides]
    nearest = np.minimum(*(one.min(axis=1) for one in squares))[:, None]
    inside, outside = (np.exp(np.maximum(nearest - one, -30)).mean(axis=1) for one in squares)
    return np.clip(np.log(inside / outside), -_CERTAIN, _CERTAIN)


def _subsample(indices: Array) -> Array:
    places = np.arange(min(_SAMPLES, len(indices))) * 0.6180339887498949 % 1
    return indices[(places * len(indices)).astype(int)]


def _joined(mask: Array, anchors: Array) -> Array:
    pieces, count = ndimage.label(mask)
    anchored = np.zeros(count + 1, bool)
    anchored[pieces[anchors]] = True
    return np.asarray(mask & anchored[pieces])


def solidity(mask: Array) -> float:
    """The share of its convex hull that a blob fills, in its widest plane."""
    planes = mask.reshape(-1, *mask.shape[-2:])
    widest = planes[planes.sum(axis=(1, 2)).argmax()]
    hull = convex_hull_image(widest, offset_coordinates=False).sum()
    return float(widest.sum() / max(hull, widest.sum(), 1))


def _basin(
    colors: Array, alike: Array, core: Array, beyond: Array, spacing: Array, band: float
) -> Array:
    """The pixels connected to the `core`, up to the neck or edge before those `beyond`."""
    joined = _joined(alike, core)
    if not (beyond := beyond & joined).any():
        return joined
    gradients = (ndimage.gaussian_gradient_magnitude(one, 1 / spacing) for one in colors)
    edges = np.sqrt(sum(one**2 for one in gradients))
    edges *= _EDGE * band / max(edges.max(), 1e-6)
    elevation = edges - ndimage.distance_transform_edt(joined, spacing)
    return np.asarray(watershed(elevation, core + 2 * beyond, mask=joined) == 1)
