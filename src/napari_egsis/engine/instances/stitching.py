"""Give one id to an object that lies in several tiles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.seeded.superpixels.connectivity import components

MIN_CONFIDENCE = 0.75
"""An unpainted object is dropped if the mean probability of its pixels is below this."""
_CERTAINTY = (0.55, 0.95)
"""Between these mean probabilities, the chance that an object is real rises from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """The pieces of objects in one tile. The first four fields have a row per label, from 0."""

    sizes: Array
    belief: Array
    """The sum of each piece's pixel probabilities."""
    votes: Array
    """The classifier's scores, summed by (label, class)."""
    painted: Array
    """The class of the stroke on each piece, or 0."""
    seams: Array
    """A row per pixel where an object leaves the tile: face (2 × axis + far), flat index, label."""

    @classmethod
    def none(cls, shape: tuple[int, ...], classes: int) -> tuple[Array, Self]:
        """A tile without objects, and its pieces."""
        nothing, seams = np.zeros(1, np.int64), np.zeros((0, 3), np.int32)
        pieces = cls(nothing, nothing, np.zeros((1, classes)), nothing, seams)
        return np.zeros(shape, np.uint32), pieces

    @classmethod
    def of(cls, labels: Array, inner: tuple[slice, ...]) -> tuple[Array, Self]:
        """The tile at `inner` with labels from 1, and its pieces, which are all sure objects."""
        own = labels[inner]
        sizes = np.bincount(own[own > 0], minlength=int(labels.max()) + 1)
        numbers = (np.cumsum(sizes > 0) * (sizes > 0)).astype(np.uint32)
        sizes = np.append(0, sizes[sizes > 0])
        votes, seams = np.outer(sizes, [0, 1]), seams_of(labels, inner, numbers)
        return numbers.take(own), cls(sizes, sizes, votes, np.zeros_like(sizes), seams)


@dataclass(frozen=True, eq=False)
class Numbering:
    lookups: Mapping[Window, Array]
    """For each tile, a table from its labels to ids from 1. Dropped pieces get 0."""
    classes: Array
    """The class of each id, and 0 for the background."""
    sizes: Array
    """The pixel count of each id, and 0 for the background."""
    doubt: Array
    """The expected counts of wrong objects and of all. Their ratio estimates 1 − F1."""


def seams_of(labels: Array, inner: tuple[slice, ...], numbers: Array) -> Array:
    """The `Pieces.seams` of the tile at `inner` in `labels`, renumbered by `numbers`."""
    found = [np.zeros((0, 3), np.int32)]
    for axis, span in enumerate(inner):
        for far, last, past in ((0, span.start, span.start - 1), (1, span.stop - 1, span.stop)):
            if 0 <= past < labels.shape[axis]:
                own, beyond = (labels[(*inner[:axis], n, *inner[axis + 1 :])] for n in (last, past))
                pixels = np.flatnonzero((own == beyond) & (own > 0))
                face = np.full(len(pixels), 2 * axis + far)
                found.append(np.column_stack([face, pixels, numbers[own.take(pixels)]]))
    return np.concatenate(found, dtype=np.int32)


def stitch(tiles: Mapping[Window, Pieces], least: float) -> Numbering:
    """Join pieces where both tiles see one object. Drop unpainted small or uncertain objects."""
    ends = np.cumsum([len(pieces.sizes) for pieces in tiles.values()])
    offsets = dict(zip(tiles, [0, *ends[:-1].tolist()], strict=True))
    by_start, edges = {window.starts: window for window in tiles}, [np.zeros((2, 0), np.int64)]
    for window, pieces in tiles.items():
        for axis in range(3):
            start = (*window.starts[:axis], window.stops[axis], *window.starts[axis + 1 :])
            if other := by_start.get(start):
                here, there = pieces.seams, tiles[other].seams
                here, there = here[here[:, 0] == 2 * axis + 1], there[there[:, 0] == 2 * axis]
                _, a, b = np.intersect1d(here[:, 1], there[:, 1], True, return_indices=True)
                pairs = np.array([here[a, 2] + offsets[window], there[b, 2] + offsets[other]])
                edges.append(np.unique(pairs, axis=1))
    objects = components(np.hstack(edges), int(ends[-1]))
    sizes = np.bincount(objects, np.concatenate([pieces.sizes for pieces in tiles.values()]))
    votes = np.concatenate([pieces.votes for pieces in tiles.values()])
    classes = np.argmax([np.bincount(objects, column) for column in votes.T], axis=0)
    painted = np.zeros_like(classes)
    np.maximum.at(painted, objects, np.concatenate([pieces.painted for pieces in tiles.values()]))
    belief = np.bincount(objects, np.concatenate([pieces.belief for pieces in tiles.values()]))
    sound = (sizes >= least) & (belief >= MIN_CONFIDENCE * sizes) & (classes > 0)
    kept = (sizes > 0) & (sound | (painted > 0))
    real = np.interp(belief / sizes.clip(1), _CERTAINTY, (0, 1)) * (sizes >= least) * (classes > 0)
    real[painted > 0] = 1
    counted = kept.sum() + real.sum()
    ids = (np.cumsum(kept) * kept).astype(np.uint32)[objects]
    return Numbering(
        dict(zip(tiles, np.split(ids, ends[:-1]), strict=True)),
        np.append(0, np.where(painted, painted, classes)[kept]).astype(np.uint8),
        np.append(0, sizes[kept]).astype(np.int64),
        np.array([counted - 2 * real[kept].sum(), counted + 1]),
    )
