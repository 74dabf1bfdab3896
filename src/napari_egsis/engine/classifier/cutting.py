"""Turn scores into classes, by a minimum cut on coarse cells and another on the pixels."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.pyramid import Pyramid
from napari_egsis.engine.graph.pixels import cut_pixels
from napari_egsis.engine.graph.potts import Unary
from napari_egsis.engine.image.neighborhood import stencil

_SETTLED = 2.5
"""A pixel whose best class leads by these log-odds stays out of the cut."""
_PIECE = 600_000
"""The most pixels in one minimum cut, which bounds its memory."""
_OVERLAP = 24
_CELLS = 3
"""About this many coarse cells lie between an object's outline and its middle."""
_WITH_DIAGONALS = 1.7
"""Diagonal links make an outline about this many times as costly."""
_CoarseResult = tuple[Array, Array] | None
"""The classes from the coarse cut, and the band in which they may still change."""


@dataclass(frozen=True)
class Smoothing:
    """The cost of outlines. It grows with the objects' thickness, so that thin ones survive."""

    thickness: Annotated[float, Field(ge=1, le=256)]
    """The distance from an object's middle to its outline, in pixels of the finest axis."""
    cost: Annotated[float, Field(ge=0, le=1e6)]
    halving: Annotated[float, Field(gt=0, lt=1e30)]
    """The squared step in color that halves the cost."""


@dataclass(frozen=True)
class _Lattice:
    spacing: Array
    cost: float
    halving: float
    diagonals: bool
    """Diagonal links keep outlines from following the axes, but double the time."""

    def links(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The moves to a node's neighbors, and the cost of cutting each."""
        moves, lengths = stencil(shape, self.spacing)
        faces = np.abs(moves).sum(axis=1) == 1
        if self.diagonals and not faces.all():
            return moves, self.cost / _WITH_DIAGONALS / lengths**2
        return moves[faces], self.cost / lengths[faces] ** 2


def decide(scores: Array, colors: Array, pyramid: Pyramid, smoothing: Smoothing) -> Array:
    """The class of each pixel, from (class, z, y, x) log-odds and (channel, z, y, x) colors."""
    if not smoothing.cost:
        return scores.argmax(axis=0).astype(np.uint16)
    level = int(np.clip(np.round(np.log2(smoothing.thickness / _CELLS)), 0, 2))
    spacing, block, width = np.minimum(pyramid.spacing, 1e6), pyramid.blocks[level], 2**level
    fine = _Lattice(spacing, smoothing.cost, smoothing.halving, diagonals=False)
    if level == 0:
        return _cut(scores, colors, fine, None)
    coarse = _Lattice(spacing * block / width, fine.cost / width, fine.halving * width**2, True)
    cells = _cut(pyramid.down(scores, 0, level), pyramid.down(colors, 0, level), coarse, None)
    low, high = (pyramid.envelope(cells, level, 1, pick) for pick in (np.minimum, np.maximum))
    start, band = (_upsampled(one, block, scores.shape[1:]) for one in (cells, low < high))
    return _cut(scores, colors, fine, (start, band))


def _cut(scores: Array, colors: Array, lattice: _Lattice, given: _CoarseResult) -> Array:
    shape, flat = scores.shape[1:], scores.reshape(len(scores), -1)
    if given is None:
        unary = Unary.of(flat)
        labels, uncertain = unary.classes(unary.lead > 0), np.abs(unary.lead) < _SETTLED
        pixels = np.flatnonzero(uncertain)
    else:
        labels, pixels = given[0].flatten(), np.flatnonzero(given[1])
        unary = Unary.of(flat.take(pixels, axis=1))
        labels[pixels], uncertain = unary.classes(unary.lead > 0), np.abs(unary.lead) < _SETTLED
        pixels = pixels[uncertain]
    if len(pixels) > _PIECE:
        del unary, labels, pixels, uncertain
        return _in_halves(scores, colors, lattice, given)
    low, high, lead = (part[uncertain] for part in unary)
    unary = Unary(low, high, np.round(lead * 8) / 8)  # Finer leads make many tiny flows.
    pixels, colors = pixels.astype(np.int32), np.ascontiguousarray(colors)
    moves, costs = lattice.links(shape)
    labels[pixels] = cut_pixels(colors, labels, pixels, unary, moves, costs, lattice.halving)
    return labels.reshape(shape)


def _in_halves(scores: Array, colors: Array, lattice: _Lattice, given: _CoarseResult) -> Array:
    labels = np.empty(scores.shape[1:], np.uint16)
    size: list[int] = list(labels.shape)
    size[np.argmax(size)] = -(-max(size) // 2)
    for half in Window.whole(labels.shape).tiles(size):
        wider = half.grown(_OVERLAP, labels.shape)
        index = (..., *wider.slices)
        part = given and (given[0][index], given[1][index])
        labels[half.slices] = _cut(scores[index], colors[index], lattice, part)[half.within(wider)]
    return labels


def _upsampled(cells: Array, block: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    for axis in (2, 1, 0):
        if block[axis] > 1:
            cells = cells.repeat(block[axis], axis)
    return cells[tuple(map(slice, shape))]
