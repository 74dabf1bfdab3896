"""Which objects of two label images overlap, and by how much."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.layout import check_size
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape

_REMEDY = "Give 0 for the background, and an id per object."


@dataclass(frozen=True)
class LabelRuns:
    """One label image's objects, numbered from 1. Index 0 of `sizes` is the background."""

    runs: Array
    """The object of each run of pixels."""
    sizes: Array
    pairs: Array
    """This image's object in each overlapping pair."""

    @property
    def count(self) -> int:
        return len(self.sizes) - 1

    def tally(self, chosen: Array) -> Array:
        """Count, for each object, how many of the `chosen` pairs it is in."""
        return np.bincount(self.pairs[chosen], minlength=len(self.sizes))


@dataclass(frozen=True)
class Overlaps:
    """A sparse contingency table, built from the runs of pixels in which neither image changes."""

    found: LabelRuns
    true: LabelRuns
    shared: Array
    """The number of pixels that each pair has in common."""
    lengths: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, prediction: Any, truth: Any, frames: int = 0) -> "Overlaps":
        """Find the overlaps. Along the first `frames` axes, an id is a new object in each frame."""
        shape = np.shape(prediction)
        check_same_shape("the truth", np.shape(truth), "the result", shape)
        check_size("The truth", prod(shape))
        if not shape or not prod(shape):
            raise InputError(f"Objects are scored in label images, not in the shape {shape}.")
        result, actual = _ids(prediction, "The result"), _ids(truth, "The truth")
        per_frame = prod(shape[frames:])
        changes = np.append(True, (result[1:] != result[:-1]) | (actual[1:] != actual[:-1]))
        changes[::per_frame] = True
        starts = np.flatnonzero(changes)
        lengths = np.diff(starts, append=len(result))
        rows, columns = (_numbered(ids[starts], starts // per_frame) for ids in (result, actual))
        both = (rows > 0) & (columns > 0)
        table = coo_array(
            (lengths[both], (rows[both], columns[both])), (rows.max() + 1, columns.max() + 1)
        )
        table.sum_duplicates()
        found = LabelRuns(rows, np.bincount(rows, lengths), table.row)
        true = LabelRuns(columns, np.bincount(columns, lengths), table.col)
        return cls(found, true, table.data, lengths, shape)

    @property
    def iou(self) -> Array:
        """The intersection over union of each pair."""
        sizes = self.found.sizes[self.found.pairs] + self.true.sizes[self.true.pairs]
        return self.shared / (sizes - self.shared)

    def dividing(self, whole: LabelRuns, parts: LabelRuns) -> Array:
        """Mark the pairs in which several of `parts` each lie mostly within one of `whole`."""
        within = 2 * self.shared > parts.sizes[parts.pairs]
        return within & (whole.tally(within) > 1)[whole.pairs]

    def image(self, values: Array) -> Array:
        """Expand a value per run into an image."""
        return np.repeat(values, self.lengths).reshape(self.shape)


def _ids(labels: Any, name: str) -> Array:
    values = np.asarray(labels)
    if values.dtype == bool:
        raise InputError(
            f"{name} is a mask, which does not tell its objects apart. {_REMEDY} "
            "scipy.ndimage.label numbers a mask's pieces."
        )
    return whole_numbers(values, name, _REMEDY).reshape(-1)


def _numbered(ids: Array, frames: Array) -> Array:
    """Renumber the objects consecutively, and separately in each frame. 0 stays the background."""
    inside, numbers = ids > 0, np.zeros(len(ids), np.intp)
    distinct, ranks = np.unique(ids[inside], return_inverse=True)
    if frames[-1]:
        ranks = np.unique(frames[inside] * len(distinct) + ranks, return_inverse=True)[1]
    numbers[inside] = ranks + 1
    return numbers
