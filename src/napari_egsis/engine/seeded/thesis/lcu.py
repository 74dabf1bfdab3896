"""Labeled Component Unfolding (Verri, Urio and Zhao, 2018), on arrays of edges."""

from collections.abc import Iterator

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.compiled import kernel


def unfold(
    edges: Array, weights: Array, sources: Array, classes: int, competition: float, steps: int
) -> Iterator[Array]:
    """After each step, yield how often each class has crossed each edge, as (class, edge).

    `sources` gives each vertex's class, or -1. The same array is yielded each time.
    """
    degrees = np.bincount(edges.ravel(), minlength=len(sources)).astype(float)
    mass = np.tile(degrees / max(degrees.sum(), 1), (classes, 1))
    births = (sources == np.arange(classes)[:, None]) * degrees
    totals = births.sum(axis=1, keepdims=True)
    births /= np.maximum(totals, 1)
    mass *= totals > 0  # A class without a source takes no part.
    active = max(int(np.count_nonzero(totals)), 1)
    flow, crossings = np.zeros((2, classes, edges.shape[1]))
    chances = weights / degrees[edges]
    for _ in range(steps):
        moved = births * np.maximum(1 - mass.sum(axis=1, keepdims=True), 0)
        _step(edges, chances, sources, competition, active, mass, flow, moved)
        mass = moved
        crossings += flow
        yield crossings


@kernel
def _step(
    edges: Array,
    chances: Array,
    sources: Array,
    competition: float,
    active: int,
    mass: Array,
    flow: Array,
    moved: Array,
) -> None:
    """Move the particles one step: add arrivals to `moved`, and write crossings to `flow`."""
    for e in range(edges.shape[1]):
        i, j, total = edges[0, e], edges[1, e], 0.0
        for c in range(len(mass)):
            total += flow[c, e]
        for c in range(len(mass)):
            share = flow[c, e] / total if total > 1e-300 else 1 / active
            survival = 1 - competition * (1 - share)
            there = mass[c, i] * chances[0, e] * survival * (sources[j] < 0 or sources[j] == c)
            back = mass[c, j] * chances[1, e] * survival * (sources[i] < 0 or sources[i] == c)
            moved[c, j] += there
            moved[c, i] += back
            flow[c, e] = there + back


def edge_shares(edges: Array, crossings: Array, sources: Array) -> Array:
    """The share of each vertex's edges that each class holds, as (class, vertex).

    Crossings break ties. A source belongs wholly to its class, and an unreached vertex to none.
    """
    classes, count = len(crossings), len(sources)
    held = (crossings.argmax(axis=0) == np.arange(classes)[:, None]) & (crossings > 0)
    both_ends = edges.ravel()
    tally, passed = (
        np.array([np.bincount(both_ends, np.tile(row, 2), count) for row in rows], float)
        for rows in (held, crossings)
    )
    tally += 0.5 * passed / np.maximum(passed.sum(axis=0), 1e-300)
    tally = np.where(sources >= 0, sources == np.arange(classes)[:, None], tally)
    return tally / np.maximum(tally.sum(axis=0), 1e-300)
