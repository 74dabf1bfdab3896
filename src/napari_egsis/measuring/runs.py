"""The objects of a window as runs of pixels along x, so that work follows their size."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_egsis.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs in the order of their objects, and then of their places."""

    labels: Array
    """The window's (z, y, x) labels, with a border of zeros. A plane has no border along z."""
    starts: Array
    """The flat index into `labels` of each run's first pixel."""
    stops: Array
    owners: Array
    """Each run's object, counted from 0."""
    firsts: Array
    """Each object's first run, and at the end the number of runs."""

    @classmethod
    def of(cls, labels: Array, ids: Array, ndim: int) -> Self:
        """Find the runs of the ascending `ids` in (z, y, x) labels."""
        labels = bordered(labels, ndim)
        flat = labels.ravel()
        changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
        filled = np.flatnonzero(flat[changes])
        found = flat[changes[filled]].astype(np.uint64)
        owners = np.searchsorted(ids, found).clip(max=len(ids) - 1)
        wanted = np.flatnonzero(ids[owners] == found)
        keys = owners[wanted].astype(np.min_scalar_type(len(ids)))  # Small keys sort faster.
        order = wanted[np.argsort(keys, kind="stable")]
        owners, chosen = owners[order], filled[order]
        firsts = np.searchsorted(owners, np.arange(len(ids) + 1))
        return cls(labels, changes[chosen], changes[chosen + 1], owners, firsts)

    @property
    def count(self) -> int:
        return len(self.firsts) - 1

    @property
    def ndim(self) -> int:
        return 2 + (len(self.labels) > 1)

    @property
    def strides(self) -> Array:
        """The step in the flat index along each of the `ndim` axes."""
        return np.array([self.labels[0].size, self.labels.shape[2], 1])[-self.ndim :]

    @cached_property
    def lengths(self) -> Array:
        return self.stops - self.starts

    def places(self, indices: Array) -> Array:
        """The (pixel, axis) coordinates of flat indices."""
        return np.column_stack(np.unravel_index(indices, self.labels.shape[-self.ndim :]))

    def pixels(self, chosen: Array) -> Array:
        """The flat indices of all the pixels in the `chosen` runs."""
        lengths = self.lengths[chosen]
        shifts = self.stops[chosen] - np.cumsum(lengths)
        return np.repeat(shifts, lengths) + np.arange(lengths.sum())

    def pieces(self) -> Array:
        """Number each run's piece of its object. Pixels that share a corner are connected."""
        shifts = self.owners * self.labels.size
        starts, stops = self.starts + shifts, self.stops + shifts
        pairs = []
        for step in filter(any, product((-1, 0, 1), repeat=self.ndim - 1)):
            move = self.strides[:-1] @ step
            # Of two runs that touch, one is the first that the other touches in its row.
            other = np.searchsorted(stops, starts + move).clip(max=len(stops) - 1)
            own = np.flatnonzero((starts[other] <= stops + move) & (stops[other] >= starts + move))
            pairs.append((own, other[own]))
        edges = np.hstack(pairs)
        graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(starts),) * 2)
        return connected_components(graph, directed=False)[1].astype(np.int64)


def bordered(values: Array, ndim: int, dtype: type | None = None) -> Array:
    """A C-ordered copy of (z, y, x) values, with a border of zeros along the last `ndim` axes."""
    border = (ndim - 2, 1, 1)
    out = np.zeros(np.add(values.shape, np.multiply(border, 2)), dtype or values.dtype)
    out[tuple(slice(b, b + n) for b, n in zip(border, values.shape, strict=True))] = values
    return out
