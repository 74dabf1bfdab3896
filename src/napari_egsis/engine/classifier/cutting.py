"""From scores to classes: a minimum cut on a graph of cells, and another at the pixels."""

from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.classifier.pyramid import Pyramid
from napari_egsis.engine.classifier.windows import Window
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil

_SETTLED = 2.5
"""A pixel with this lead stays out of the cut."""
_PIECE = 600_000
"""Pixels per minimum cut, which bounds its memory."""
_OVERLAP = 12
_CELLS = 3
"""About so many cells lie between an object's outline and its middle."""


@dataclass(frozen=True)
class Smoothing:
    """An outline costs more the thicker the painted objects are, so that thin ones survive."""

    thickness: float
    """From an object's middle to its outline, in the finest steps."""
    cost: float
    halving: float
    """The squared step in color that halves the cost."""


def decide(scores: Array, colors: Array, pyramid: Pyramid, smoothing: Smoothing) -> Array:
    """The class of each pixel, from (class, z, y, x) log-odds and (channel, z, y, x) colors."""
    level = int(np.clip(np.round(np.log2(smoothing.thickness / _CELLS)), 0, 2))
    spacing, width = np.minimum(pyramid.spacing, 1e6), 2**level
    if not smoothing.cost:
        return scores.argmax(axis=0).astype(np.uint16)
    if level == 0:
        return _cut(scores, colors, spacing, smoothing.cost, smoothing.halving, None)
    cells = _cut(
        pyramid.down(scores, 0, level),
        pyramid.down(colors, 0, level),
        spacing * pyramid.blocks[level] / width,
        smoothing.cost / width,
        smoothing.halving * width**2,
        None,
    )
    low, high = (pyramid.envelope(cells, level, 1, pick) for pick in (np.minimum, np.maximum))
    start, band = (
        _spread(one, pyramid.blocks[level], scores.shape[1:]) for one in (cells, low < high)
    )
    return _cut(scores, colors, spacing, smoothing.cost, smoothing.halving, (start, band))


def _cut(
    scores: Array,
    colors: Array,
    spacing: Array,
    cost: float,
    halving: float,
    coarse: tuple[Array, Array] | None,
) -> Array:
    """`coarse` has classes that hold outside a band, and that band."""
    shape = scores.shape[1:]
    if coarse is None:
        unary = Unary.of(scores.reshape(len(scores), -1))
        labels, doubtful = unary.classes(unary.lead > 0), np.abs(unary.lead) < _SETTLED
        pixels = np.flatnonzero(doubtful)
        unary = Unary(*(part.take(pixels) for part in unary))
    else:
        labels, pixels = coarse[0].ravel().copy(), np.flatnonzero(coarse[1])
        unary = Unary.of(scores.reshape(len(scores), -1).take(pixels, axis=1))
        labels[pixels] = unary.classes(unary.lead > 0)
        doubtful = np.abs(unary.lead) < _SETTLED
        pixels, unary = pixels[doubtful], Unary(*(part[doubtful] for part in unary))
    if len(pixels) > _PIECE:
        del unary, labels, pixels, doubtful
        return _in_halves(scores, colors, spacing, cost, halving, coarse)
    moves, lengths = stencil(shape, spacing)
    # Diagonals would double the time and gain nothing, and finer leads make many tiny flows.
    faces, unary = np.abs(moves).sum(axis=1) == 1, unary._replace(lead=np.round(unary.lead * 8) / 8)
    moves, lengths = moves[faces], lengths[faces]
    pixels, colors = pixels.astype(np.int32), np.ascontiguousarray(colors)
    labels[pixels] = cut_pixels(colors, labels, pixels, unary, moves, cost / lengths**2, halving)
    return labels.reshape(shape)


def _in_halves(
    scores: Array,
    colors: Array,
    spacing: Array,
    cost: float,
    halving: float,
    coarse: tuple[Array, Array] | None,
) -> Array:
    labels = np.empty(scores.shape[1:], np.uint16)
    size: list[int] = list(labels.shape)
    size[np.argmax(size)] = -(-max(size) // 2)
    for half in Window.whole(labels.shape).tiles(size):
        wider = half.grown(_OVERLAP, labels.shape)
        index = (..., *wider.slices)
        part = coarse and (coarse[0][index], coarse[1][index])
        found = _cut(scores[index], colors[index], spacing, cost, halving, part)
        labels[half.slices] = found[half.within(wider)]
    return labels


def _spread(cells: Array, block: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    for axis in (2, 1, 0):
        if block[axis] > 1:
            cells = cells.repeat(block[axis], axis)
    return cells[tuple(map(slice, shape))]
