"""Put the objects that a run predicts into a set: beside the user's own, with lasting ids."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import (
    DABBED_BEFORE_IMPORT,
    Detections,
    ObjectSet,
    Pixel,
    Row,
    Status,
)
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.project.annotation import Annotation

_SLIVER, _BULK, _THICK = 0.15, 0.8, 0.6
"""When corrections cover part of a predicted object, the rest is dropped below the first share of
its area, and stays above the second. In between, it needs the third share of its thickness."""


class Predictions:
    """The next predicted objects of an annotation, which arrive one plane or volume at a time."""

    def __init__(self, annotation: Annotation) -> None:
        self._grid, self._set = annotation.grid, annotation.objects
        old = self._set
        self._next = self.first_new_id = old.next_id
        self._rows: dict[int, Row] = {}
        self._accepted, self._rejected = old.accepted.read(), old.rejected.read()
        self._earlier = [(one.ids, one.read()) for one in (old.predicted, old.former) if one]
        self._labels, self._used = old.predicted.read(), set(old.accepted.ids)
        self._parts: list[Grid] = []
        self._ids_of_tracks = np.zeros(0, np.uint64)
        self._mothers: Array | None = None
        self._accepted_ends: dict[int, tuple[int, int]] = {}
        """For each track, the accepted objects in its first and its last frame, or 0."""
        self._imported: tuple[Array, Array] | None = None
        if old.imported:
            imported, dabs = old.imported.read(), annotation.seeds.read() > BACKGROUND
            self._imported = imported > 0, dabs & (imported != DABBED_BEFORE_IMPORT)

    def put(self, part: Grid, found: Detections, *, tracks: bool = False) -> Array:
        """Take a part's objects, and return its pixel classes with the accepted objects in them.

        With `tracks`, a label stands for the same object in every part.
        """
        index, shape = self._grid.index(part), part.space_shape
        self._parts = self._parts or self._grid.parts(part.space)
        accepted = self._accepted[index].reshape(shape)
        if found.ids is None:
            labels = self._unclaimed(found.labels, index)
            known = self._ids_of_tracks if tracks else np.zeros(0, np.uint64)
            ids = self._ids(labels, index, np.pad(known, (0, len(found.classes) - len(known))))
            if tracks:
                self._ids_of_tracks = ids.astype(np.uint64)
            if found.predecessors is not None:
                self._note_ends(found, accepted)
        else:
            rows = self._set.rows
            deleted = (n for n in self._set.ids(Status.REJECTED) if rows[n].parent)
            settled = [*self._set.accepted.ids, *deleted]
            ids = found.ids * ~np.isin(found.ids, np.array(settled, np.uint64))
            labels = found.labels * (ids > 0)[found.labels] * (accepted == 0)
        self._labels = self._labels.astype(np.result_type(self._labels, ids), copy=False)
        self._labels[index] = ids[labels].reshape(part.shape)
        for number, class_id in zip(ids.tolist(), found.classes.tolist(), strict=True):
            self._rows[number] = Row(class_id, parent=0 if found.ids is None else number)
        classes = np.append(BACKGROUND, found.classes[1:]).astype(np.int64)
        own = self._set.classes_of(accepted[inside := accepted > 0], BACKGROUND)
        pixels = classes.astype(np.min_scalar_type(max(classes.max(), own.max(initial=0))))[labels]
        pixels[inside] = own
        return pixels

    def stored(self, part: Grid, seeds: Array) -> Detections:
        """The predicted objects that a part has already."""
        index = self._grid.index(part)
        own = Detections.of(self._labels[index], self._set.rows, seeds[index] > BACKGROUND)
        return replace(own, barred=seeds[index] == BACKGROUND).reshaped(part.space_shape)

    def corrected(self, part: Grid, found: Detections, pinned: Sequence[Pixel]) -> Detections:
        """A frame's objects as the linker should see them, with the user's corrections.

        Deleted objects are gone. Accepted ones are put in under their `ids`, and those at the
        `pinned` pixels as they were, unless a stroke has ruled them out since.
        """
        if not (pinned or self._set.accepted or self._set.rejected or self._imported):
            return found
        index = self._grid.index(part)
        kept = self._accepted[index].reshape(part.space_shape).astype(np.uint64)
        barred = np.zeros(kept.shape, bool) if found.barred is None else found.barred
        for (_, earlier), pixel in product(self._earlier, pinned):
            own = earlier[index].reshape(kept.shape)
            if own[pixel] and not kept[pixel] and not barred[mask := own == own[pixel]].any():
                kept[mask & (kept == 0)] = own[pixel]
        labels = unclaimed(self._unclaimed(found.labels, index), inside := kept > 0)
        ids, numbers = np.unique(kept[inside], return_inverse=True)
        labels = labels.astype(np.int64)
        labels[inside] = len(found.classes) + numbers
        # Such an object may have a class that no step gives, so it can be linked with any.
        classes = np.pad(found.classes, (0, len(ids)))
        given = ids * np.array([n in self._set.accepted.ids for n in ids.tolist()], bool)
        barred = barred | (self._rejected[index] > 0).reshape(kept.shape)
        dabs = inside if found.dabs is None else inside | found.dabs
        return Detections(labels, classes, dabs, barred, np.pad(given, (len(found.classes), 0)))

    def clear(self, part: Grid) -> None:
        self._labels[self._grid.index(part)] = 0

    def objects(self) -> ObjectSet:
        old, accepted = self._set, self._accepted
        both = np.where(accepted, accepted, self._labels) if old.accepted else self._labels
        labels = old.labels.write(both)
        rows = self._rows | self._daughters()
        return old.changed(rows, labels=labels, former=self._former(labels.ids))

    def _note_ends(self, found: Detections, accepted: Array) -> None:
        self._mothers, inside = found.predecessors, (accepted > 0) & (found.labels > 0)
        own = {
            track: number for track, number, _ in overlaps(found.labels[inside], accepted[inside])
        }
        for track in np.flatnonzero(np.bincount(found.labels[found.labels > 0])).tolist():
            number = own.get(track, 0)
            self._accepted_ends[track] = self._accepted_ends.get(track, (number,))[0], number

    def _daughters(self) -> dict[int, Row]:
        """The rows whose mother the linking gives. Between accepted tracks, only the user does."""
        rows, ids, found = self._set.rows, self._ids_of_tracks.tolist(), {}
        for track, (first, _) in self._accepted_ends.items():
            assert self._mothers is not None
            last = self._accepted_ends.get(mother := int(self._mothers[track]), (0, 0))[1]
            if not first and ids[track]:
                found[ids[track]] = self._rows[ids[track]]._replace(predecessor=last or ids[mother])
            elif first and rows[first].predecessor not in self._set.accepted.ids:
                found[first] = rows[first]._replace(predecessor=0 if last else ids[mother])
        return found

    def _unclaimed(self, labels: Array, index: tuple[slice, ...]) -> Array:
        """The labels without what the user has accepted, deleted or imported."""
        claimed = (self._accepted[index] > 0) | (self._rejected[index] > 0)
        labels = unclaimed(labels, claimed.reshape(labels.shape))
        if self._imported:
            closed, dabs = (one[index].reshape(labels.shape) for one in self._imported)
            labels = labels * ~np.isin(labels, np.setdiff1d(labels[closed], labels[dabs]))
        return labels

    def _former(self, ids: frozenset[int]) -> LabelStore:
        """The earlier objects whose ids are free now, and tracks in frames without objects yet."""
        former = None
        empty = [i for i in map(self._grid.index, self._parts) if not self._labels[i].any()]
        for known, earlier in self._earlier:
            own = earlier * np.isin(
                earlier, np.array(list(known - ids - self._used), earlier.dtype)
            )
            going = np.array(list(known & ids), earlier.dtype)
            for index in empty if len(going) else ():
                np.copyto(own[index], earlier[index], where=np.isin(earlier[index], going))
            former = own if former is None else np.where(former, former, own)
        return self._set.former if former is None else self._set.former.write(former)

    def _ids(self, labels: Array, index: tuple[slice, ...], ids: Array) -> Array:
        """The id of each label. One that `ids` lacks takes that of the object it overlaps most.

        The last run's objects have the first choice, and then the former ones. A track that got a
        new id in earlier frames exchanges it, since the user may have seen only this frame.
        """
        given = ids.copy()
        for _, earlier in self._earlier:
            others = earlier[index].reshape(labels.shape)
            both = (labels > 0) & (others > 0)
            for number, old, _count in overlaps(labels[both], others[both]):
                if not 0 < ids[number] < self.first_new_id and old not in self._used:
                    ids[number] = old
                    self._used.add(old)
        if (exchanged := np.flatnonzero((given > 0) & (given != ids))).size:
            order = exchanged[given[exchanged].argsort()]
            where = np.isin(self._labels, given[order].astype(self._labels.dtype))
            self._labels[where] = ids[order][given[order].searchsorted(self._labels[where])]
        new = (np.bincount(labels[labels > 0], minlength=len(ids)) > 0) & (ids == 0)
        start, self._next = self._next, self._next + int(new.sum())
        ids[new] = np.arange(start, self._next)
        return ids.astype(np.min_scalar_type(self._next))


def pieces_of(labels: Array) -> tuple[Array, Array]:
    """Number the connected pieces of the object classes, and return the class of each piece."""
    pieces, count = label(labels * (labels > BACKGROUND), connectivity=1, return_num=True)
    classes = np.zeros(count + 1, labels.dtype)
    classes[pieces] = labels
    return pieces, classes[1:]


def continuing(found: Detections, before: Detections | None) -> Detections:
    """A frame's objects under the labels that they overlap in the last, until they are linked."""
    if before is None:
        return found
    both, ids = (found.labels > 0) & (before.labels > 0), np.zeros(len(found.classes), int)
    for new, old, _ in overlaps(found.labels[both], before.labels[both]):
        if not ids[new] and old not in ids and found.classes[new] == before.classes[old]:
            ids[new] = old
    rest = 1 + np.flatnonzero(ids[1:] == 0)
    ids[rest] = len(before.classes) + np.arange(len(rest))
    return Detections(ids[found.labels], np.append(before.classes, found.classes[rest]))


def overlaps(ours: Array, theirs: Array) -> list[tuple[int, int, int]]:
    """Each pair of labels in two flat arrays, with its count. The most frequent comes first."""
    if not len(ours):
        return []
    starts = np.flatnonzero(np.r_[True, (ours[1:] != ours[:-1]) | (theirs[1:] != theirs[:-1])])
    (first, rows), (second, columns) = (
        np.unique(labels[starts], return_inverse=True) for labels in (ours, theirs)
    )
    pairs, runs = np.unique(rows * len(second) + columns, return_inverse=True)
    counts = np.bincount(runs, np.diff(starts, append=len(ours))).astype(int)
    order = np.argsort(-counts, kind="stable")
    rows, columns = np.divmod(pairs[order], len(second))
    return list(
        zip(first[rows].tolist(), second[columns].tolist(), counts[order].tolist(), strict=True)
    )


def unclaimed(objects: Array, claimed: Array) -> Array:
    """The objects without the `claimed` pixels, and without the thin rims that those leave."""
    if not (numbers := np.unique(objects[claimed])).any():
        return objects
    boxes, left = ndimage.find_objects(objects), objects.copy()
    for number in numbers[numbers > 0].tolist():
        box = boxes[number - 1]
        whole = objects[box] == number
        left[box][whole & ~_remainder(whole, whole & ~claimed[box])] = 0
    return left


def _remainder(whole: Array, free: Array) -> Array:
    """The largest `free` piece of an object, or nothing if that is only a sliver."""
    if free.sum() < _SLIVER * whole.sum():
        return np.zeros_like(free)
    pieces = label(free)
    piece = pieces == np.bincount(pieces[free]).argmax()
    solid = piece.sum() > _BULK * whole.sum() or _thickness(piece) >= _THICK * _thickness(whole)
    return piece & solid


def _thickness(mask: Array) -> float:
    """The radius of the largest disc within one plane of the mask."""
    planes = mask.reshape(-1, *mask.shape[-2:])
    return max(float(ndimage.distance_transform_edt(np.pad(one, 1)).max()) for one in planes)
