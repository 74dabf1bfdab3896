"""A segmentation, and how sure the engine is of it."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeded.superpixels.regions import Superpixels

_LEAD = 1.1
"""Where refinement overruled the graph, the label is this many times as likely as the next."""


@dataclass(frozen=True)
class GraphView:
    """A graph's vertices and edges, and where they lie in the image."""

    superpixels: Superpixels
    groups: Array
    """The vertex of each superpixel."""
    centres: Array
    """The (vertex, zyx) centroids, in pixels."""
    edges: Array
    weights: Array

    def vertices(self, shape: tuple[int, ...]) -> Array:
        """The vertex of each pixel."""
        return self.vertices_at(np.ravel).reshape(shape)

    def vertices_at(self, pick: Callable[[Array], Array]) -> Array:
        return self.groups.take(pick(self.superpixels.labels))


@dataclass(frozen=True)
class Solution:
    """The labels of one solve, in the user's ids, and the class probabilities behind them."""

    labels: Array
    ids: Array
    fixed: Callable[[], Array] | None
    """Makes a mask that is nonzero where a seed fixed the label."""
    shares: Array
    """The (class, column) probabilities. With a graph, each vertex has a column."""
    columns: Callable[[Callable[[Array], Array]], Array]
    """Gives the column of each pixel that a function, such as `np.ravel`, picks from an image."""
    graph: GraphView | None = None
    history: Callable[[], Array] | None = None
    """Computes (step, vertex): 1 + the class that holds the vertex after each LCU step, or 0."""
    awaited: Future[Any] | None = None
    """SAM's embedding, if this solution was made without it. Solve again when it is done."""

    def probabilities(self) -> Array:
        """The (class, ...) probabilities by ascending id. The largest is always the label's."""
        check_size("The array of probabilities", self.labels.size, len(self.ids))
        order = np.argsort(self.ids)
        columns = self.columns(np.ravel).reshape(self.labels.shape)
        out = self.shares[order].astype(np.float32).take(columns, axis=1)
        own = np.searchsorted(self.ids[order], self.labels)[None]
        share = np.take_along_axis(out, own, 0)
        np.put_along_axis(out, own, 0, 0)
        np.put_along_axis(out, own, np.maximum(share, _LEAD * out.max(axis=0)), 0)
        if self.fixed is not None:
            seeded = self.fixed().reshape(self.labels.shape) > 0
            out[:, seeded] = own[:, seeded] == np.arange(len(out))[:, None]
        out /= out.sum(axis=0)
        return out

    def uncertainty(self) -> Array:
        """Each pixel's uncertainty: 0 where one class is certain, 1 where the best two tie."""
        second, best = np.partition(self.shares, -2, axis=0)[-2:]
        ratios = (
            (second / best)
            .astype(np.float32)
            .take(self.columns(np.ravel))
            .reshape(self.labels.shape)
        )
        if self.fixed is not None:
            ratios[self.fixed().reshape(ratios.shape) > 0] = 0
        return ratios
