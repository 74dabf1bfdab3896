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
"""Where refinement overruled the graph, the label leads its best rival by this factor."""


@dataclass(frozen=True)
class GraphView:
    """A method's graph, as it lies on the image."""

    superpixels: Superpixels
    groups: Array
    """The vertex of each superpixel."""
    centres: Array
    """(vertex, 3), in pixels."""
    edges: Array
    weights: Array

    def vertices(self, shape: tuple[int, ...]) -> Array:
        """The vertex of each pixel."""
        return self.groups.take(self.superpixels.labels).reshape(shape)


@dataclass(frozen=True)
class Solution:
    labels: Array
    ids: Array
    fixed: Array | None
    """Nonzero where a seed settled the label."""
    shares: Array
    """(class, vertex) probabilities."""
    graph: GraphView
    history: Callable[[], Array] | None = None
    """Gives (step, vertex): 1 + the class that holds the vertex after each LCU step, or 0."""
    awaited: Future[Any] | None = None
    """If the prior has had no say yet: what it waits for. Solve again when that is done."""

    def probabilities(self) -> Array:
        """(class, ...) float32 in ascending order of id. The largest is always the label's."""
        check_size("The array of probabilities", self.labels.size, len(self.ids))
        order = np.argsort(self.ids)
        out = (
            self.shares[order]
            .astype(np.float32)
            .take(self.graph.vertices(self.labels.shape), axis=1)
        )
        own = np.searchsorted(self.ids[order], self.labels)[None]
        share = np.take_along_axis(out, own, 0)
        np.put_along_axis(out, own, 0, 0)
        np.put_along_axis(out, own, np.maximum(share, _LEAD * out.max(axis=0)), 0)
        if self.fixed is not None:
            seeded = self.fixed.reshape(self.labels.shape) > 0
            out[:, seeded] = own[:, seeded] == np.arange(len(out))[:, None]
        out /= out.sum(axis=0)
        return out

    def uncertainty(self) -> Array:
        """From 0 where one class is certain to 1 where the best two tie."""
        second, best = np.partition(self.shares, -2, axis=0)[-2:]
        doubt = (second / best).astype(np.float32).take(self.graph.vertices(self.labels.shape))
        if self.fixed is not None:
            doubt[self.fixed.reshape(doubt.shape) > 0] = 0
        return np.asarray(doubt)
