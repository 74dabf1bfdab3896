"""Split a mask that has taken in three or more objects at once, which no single event explains."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.core.window import Window
from napari_egsis.engine.lineage.series import Frame, ReadImage
from napari_egsis.engine.tracking.shapes import ObjectMask

_MANY = 3
_LARGE = 1.8
"""A clump is at least this many times as large as the usual object."""
_FILLED = 0.7
"""The objects of the frame before cover at least this share of their clump."""
_LASTING = 6
"""A clump parts again within so many frames. A mask that does not may be one object."""


def without_clumps(frames: Sequence[Frame], image: ReadImage | None) -> list[Frame]:
    """The frames, with each clump split between the objects that lay there in the frame before."""
    frames = list(frames)
    for time in range(2, len(frames)):
        own, pieces = frames[time].columns, []
        large = own.size > _LARGE * np.median(own.size if len(own.size) else 0)
        for row in np.flatnonzero(large & ~own.firm).tolist():
            window = Window.of(*own.box[row])
            inside = frames[time].labels.read(window) == own.label[row]
            if _is_clump(frames, time, window, inside):
                pieces += [(row, one) for one in _pieces(frames[time - 1], window, inside)[1:]]
        if pieces:
            frames[time] = _with(frames[time], pieces, image(time) if image else None)
    return frames


def _is_clump(frames: list[Frame], time: int, window: Window, inside: Array) -> bool:
    """Whether a mask's place has several objects in both frames before it, and again soon after."""

    def count(other: int) -> int:
        return int(np.count_nonzero(np.unique(_objects_in(frames[other], window, inside))))

    if count(time - 1) < _MANY:
        return False
    if np.mean(_objects_in(frames[time - 1], window, inside)[inside] > 0) < _FILLED:
        return False
    later = range(time + 1, min(time + 1 + _LASTING, len(frames)))
    return count(time - 2) > 1 and (len(later) < _LASTING or any(count(n) > 1 for n in later))


def _objects_in(frame: Frame, window: Window, inside: Array) -> Array:
    """A window's labels of the objects that lie mostly `inside`."""
    labels, own = frame.labels.read(window), frame.columns
    ids, sizes = np.unique(labels[inside & (labels > 0)], return_counts=True)
    held = ids[2 * sizes > own.size[own.label.searchsorted(ids)]]
    return np.asarray(labels * np.isin(labels, held))


def _pieces(before: Frame, window: Window, inside: Array) -> list[ObjectMask]:
    """Each pixel goes to the nearest of the earlier objects, after they have moved as one."""
    seeds = _objects_in(before, window, inside)
    shift = np.subtract(ndimage.center_of_mass(inside), ndimage.center_of_mass(seeds > 0))
    seeds = ndimage.shift(seeds, shift.round(), order=0)
    nearest = ndimage.distance_transform_edt(seeds == 0, before.spacing, False, True)
    owners = seeds[*nearest] * inside
    masks = (owners == n for n in np.unique(owners[inside]))
    return [ObjectMask.of(mask, window.starts, before.spacing) for mask in masks]


def _with(frame: Frame, pieces: list[tuple[int, ObjectMask]], image: Array | None) -> Frame:
    """The frame with further objects, each of which is a piece of the one in a row."""
    own, labels = frame.columns, frame.labels.read(None).astype(np.uint32)
    rows, last = [*range(len(own.label)), *(row for row, _ in pieces)], int(own.label[-1])
    for number, (_, piece) in enumerate(pieces, last + 1):
        piece.paint(labels, number)
    classless = Detections(labels, np.zeros(last + len(pieces) + 1))
    found = Frame.of(classless, frame.spacing.tolist(), image)
    kept = {name: getattr(own, name)[rows] for name in ("kind", "given", "firm")}
    return found._replace(barred=frame.barred, columns=found.columns._replace(**kept))
