"""From evidence to cells: a random walker finds their area, and shortest paths share it out."""

from typing import NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.graph.adjacency import UNREACHED, Adjacency
from napari_egsis.engine.graph.diffusion import steady_state
from napari_egsis.engine.growing.grid import BlockGrid
from napari_egsis.engine.seeds import BACKGROUND

CELL = 2
"""The value of a stroke on a cell."""
_RATE = 16
"""The rate at which clear evidence absorbs walkers, which then get a quarter of a radius far."""
_SURE, _UNSURE = 4, 1e-5
"""The rate at nuclei and strokes, and the least one, which keeps the equations solvable."""
_OUTER_EDGE, _INNER_EDGE = 16, 0.5
"""The resistance of an edge of the usual slope: against the background, and between cells."""
_STEEPEST = 100
"""An edge's squared slope counts up to this many times the usual one."""
_HIGHEST = 3
"""A border's score counts up to this many deviations."""
_ALONG_STROKE = 0.02
"""A path along a stroke on a cell has this share of its length, so the stroke goes to one cell."""


class Evidence(NamedTuple):
    odds: Array
    """The log-odds that a block lies in a cell."""
    borders: Array
    """How much it looks like a border between cells, in deviations from the cytoplasm's mean."""
    edges: Array
    """The squared slope of the image, in units of the usual one near the nuclei."""
    trust: float = 1.0
    """The weight of the odds for a cell, relative to those against."""
    least: float = 0.0
    """Only log-odds above this speak for a cell."""

    def resistance(self, edge: float) -> Array:
        edges = self.edges / (1 + self.edges / _STEEPEST)
        return 1 + edge * edges + np.exp(2 * self.borders.clip(-10, _HIGHEST))


def cell_shares(
    evidence: Evidence, nuclei: Array, seeds: Array, near: Array, grid: BlockGrid
) -> Array:
    """The share of the walkers from each block that end in a cell and not in the background.

    Nuclei, strokes and the evidence absorb them. Edges and borders hold them back, and the evidence
    there counts little, since it is that of both sides. Only `near` blocks can lie in cells.
    """
    edges, lengths = _lattice(near, grid, diagonal=False)
    odds, resistance = evidence.odds[near], evidence.resistance(_OUTER_EDGE)[near]
    trust, least = evidence.trust, evidence.least
    inside = odds > least
    rates = np.where(inside, trust * np.tanh((odds - least) / 2), np.tanh(-odds.clip(max=0) / 2))
    rates = rates / resistance + _UNSURE
    rates *= _RATE * grid.steps.min() ** 2
    marks = np.where(nuclei > 0, CELL, seeds)[near]
    inside = np.where(marks > 0, marks == CELL, inside)
    rates[marks > 0] = _SURE
    weights = 2 / (resistance[edges[0]] + resistance[edges[1]]) / lengths**2
    graph, start = Adjacency.of(edges, len(odds)), inside[None].astype(float)
    shares = np.zeros(near.shape, np.float32)
    outflow = graph.degrees(weights) + rates
    shares[near] = steady_state(graph, weights, outflow, rates * start, start, 1e-3)[0]
    return shares


def territories(
    nuclei: Array, seeds: Array, area: Array, evidence: Evidence, grid: BlockGrid
) -> Array:
    """Give each block of the `area` to the nucleus with the path of least resistance to it.

    The nuclei have small numbers, and not their ids.
    """
    area = (area & (seeds != BACKGROUND)) | (nuclei > 0)
    edges, lengths = _lattice(area, grid, diagonal=True)
    costs = (evidence.resistance(_INNER_EDGE) * np.where(seeds == CELL, _ALONG_STROKE, 1))[area]
    lengths = np.ceil(8 * lengths * (costs[edges[0]] + costs[edges[1]]))
    # The lengths are whole numbers, so a path carries its nucleus's number in the fraction.
    scale = 2 ** int(nuclei.max()).bit_length()
    starts = np.where(nuclei > 0, nuclei / scale, UNREACHED)[area]
    distances = Adjacency.of(edges, len(starts)).distances(starts[None], lengths)[0]
    cells = np.zeros_like(nuclei)
    cells[area] = np.round(distances % 1 * scale)
    return cells


def _lattice(mask: Array, grid: BlockGrid, *, diagonal: bool) -> tuple[Array, Array]:
    """The (2, edge) pairs of neighbors in a mask, and their distances in a block's finest side.

    Diagonal neighbors lie in one plane.
    """
    numbers = np.cumsum(mask, dtype=np.int32).reshape(mask.shape) - 1
    moves = [(1, 0, 0)] * (len(mask) > 1) + [(0, 1, 0), (0, 0, 1)]
    moves += [(0, 1, 1), (0, 1, -1)] * diagonal
    sides = {0: slice(None), 1: slice(1, None), -1: slice(-1)}
    edges, lengths = [], []
    for move in moves:
        here, there = (tuple(sides[sign * step] for step in move) for sign in (-1, 1))
        both = mask[here] & mask[there]
        edges.append([numbers[here][both], numbers[there][both]])
        length = np.linalg.norm(grid.steps[np.flatnonzero(move)]) / grid.steps.min()
        lengths.append(np.full(len(edges[-1][0]), length))
    return np.hstack(edges), np.concatenate(lengths)
