"""A pixel's neighbors."""

import itertools

import numpy as np

from napari_egsis.core.arrays import Array

_MOVES = np.array([move for move in itertools.product((-1, 0, 1), repeat=3) if any(move)])


def all_moves(shape: tuple[int, ...]) -> Array:
    """The (z, y, x) moves to the pixels that share a face, an edge or a corner, in image order.

    The second half mirrors the first.
    """
    return _MOVES[(np.abs(_MOVES) < shape).all(axis=1)]


def stencil(shape: tuple[int, ...], spacing: Array) -> tuple[Array, Array]:
    """The moves by which lengths and areas are measured, in image order, and their lengths."""
    moves = all_moves(shape)
    lengths = np.linalg.norm(moves * spacing, axis=1).astype(np.float32)
    # Diagonals keep outlines from following the axes, but are too many in a volume.
    straight, short = np.abs(moves).sum(axis=1) == 1, lengths < 1.5
    keep = straight | (short & (short.sum() <= 8))
    return moves[keep], lengths[keep]


def neighbors(pixels: Array, moves: Array, shape: tuple[int, ...]) -> Array:
    """The (move, pixel) flat indices of neighbors. Past the border, a pixel is its own neighbor."""
    inside = np.ones((len(moves), len(pixels)), bool)
    for steps, places, length in zip(moves.T, np.unravel_index(pixels, shape), shape, strict=True):
        inside &= np.array([places > 0, places >= 0, places < length - 1])[steps + 1]
    return pixels + inside * (moves @ [shape[1] * shape[2], shape[2], 1])[:, None]
