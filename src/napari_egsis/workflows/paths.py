"""Where each track of a time-lapse is in each frame, for drawing it and for going there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import ObjectSet
from napari_egsis.engine.progress import Progress
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.series import time_axis


@dataclass(frozen=True, eq=False)
class Paths:
    """The detections in an annotation's window, by track and then by frame."""

    axis: int
    """The axis of time among those of the labels."""
    ids: Array
    centres: Array
    """Each detection's centroid, as (detection, axis of the labels)."""
    boxes: Array
    """Its start and stop, as (detection, axis of the labels, 2)."""
    mothers: Mapping[int, int]
    """The mother of each track that has one in the window."""

    @classmethod
    def of(cls, annotation: Annotation, progress: Progress) -> Self:
        axis, found = annotation.grid.axes.index(time_axis(annotation) or 0), []
        frames = np.moveaxis(annotation.objects.labels.read(), axis, 0)
        for number, frame in enumerate(frames):
            progress("Drawing the tracks", number / len(frames))
            ids, centres, boxes = _detections(frame)
            span = number, number + 1
            found.append(
                (ids, np.insert(centres, axis, number, 1), np.insert(boxes, axis, span, 1))
            )
        ids, centres, boxes = map(np.concatenate, zip(*found, strict=True))
        order, known = np.argsort(ids, kind="stable"), set(np.unique(ids).tolist())
        pairs = annotation.objects.predecessors.items()
        mothers = {n: mother for n, mother in pairs if n in known and mother in known}
        return cls(axis, ids[order], centres[order], boxes[order], mothers)

    @property
    def frames(self) -> Array:
        return self.boxes[:, self.axis, 0]

    def nearest(self, number: int, frame: float) -> int | None:
        """The index of a track's detection that is nearest to a frame, if the track exists."""
        own = np.flatnonzero(self.ids == number)
        return int(own[np.abs(self.frames[own] - frame).argmin()]) if len(own) else None


def founders(objects: ObjectSet) -> dict[int, int]:
    """The first track in the family of each track."""
    mothers = objects.predecessors
    found = {n: n for n in objects.labels.ids if n not in mothers}
    for number in mothers:
        line = set[int]()
        while number not in found and number not in line:
            line.add(number)
            number = mothers.get(number, number)
        found |= dict.fromkeys(line, found.get(number, number))
    return found


def _detections(frame: Array) -> tuple[Array, Array, Array]:
    """One frame's ids, centroids and boxes, from the runs of equal labels along its rows."""
    begins = np.ones(frame.shape, bool)
    np.not_equal(frame[..., 1:], frame[..., :-1], out=begins[..., 1:])
    starts = np.flatnonzero(begins)
    lengths, labels = np.diff(starts, append=frame.size), frame.reshape(-1)[starts]
    order = np.flatnonzero(labels)
    order = order[np.argsort(labels[order], kind="stable")]
    ids, firsts = np.unique(labels[order], return_index=True)
    low, lengths = np.stack(np.unravel_index(starts[order], frame.shape), 1), lengths[order, None]
    high = low + np.where(np.arange(frame.ndim) == frame.ndim - 1, lengths, 1)
    sums = np.add.reduceat(lengths * (low + high - 1) / 2, firsts)
    boxes = np.stack([np.minimum.reduceat(low, firsts), np.maximum.reduceat(high, firsts)], 2)
    return ids, sums / np.add.reduceat(lengths, firsts), boxes
