"""A run's objects as an annotation's found ones: beside the user's own, and with lasting ids."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import seeds_of

_SLIVER, _BULK, _THICK = 0.15, 0.8, 0.6
"""What the user's objects leave of a found one is dropped below the first share of its area, and
stays above the second. Between them, it stays if it has the third share of its thickness."""


class Found:
    """The next result's objects, which are put in one plane or volume at a time."""

    def __init__(self, annotation: Annotation, staying: Result) -> None:
        """Parts that get no objects keep those of `staying`."""
        empty = annotation.objects.cleared()
        self._annotation, self._next = annotation, annotation.next_id
        before = annotation.result
        self._earlier = [one.read() for one in (before.objects, before.former) if one]
        self._kept, self._rejected = annotation.objects.read(), annotation.rejected.read()
        self._objects = (staying.objects or empty).read()
        self._classes = dict(staying.object_classes)
        kept = annotation.objects, *(patch.labels for patch in annotation.objects_elsewhere)
        self._used = set[int]().union(*(one.ids for one in kept))
        self._space: list[int] = []
        self._imported, self._ids_of_tracks = _imported(annotation), np.zeros(0, np.uint64)

    def put(self, part: Grid, objects: Array, classes: Array, *, tracks: bool = False) -> Array:
        """`objects` count from 1, and `classes` has the id of each one's class.

        With `tracks`, a number stands for the same object in every part.
        Return the class of each pixel of the part, with the kept objects among them.
        """
        index, shape = self._annotation.grid.index(part), part.space_shape
        kept, self._space = self._kept[index].reshape(shape), part.space
        earlier = [one[index].reshape(shape) for one in self._earlier]
        objects = _unclaimed(
            objects.reshape(shape), (kept > 0) | (self._rejected[index].reshape(shape) > 0)
        )
        if self._imported:
            closed, dabs = (one[index].reshape(shape) for one in self._imported)
            objects = objects * ~np.isin(objects, np.setdiff1d(objects[closed], objects[dabs]))
        known = self._ids_of_tracks if tracks else np.zeros(0, np.uint64)
        ids = self._ids(objects, earlier, np.pad(known, (0, len(classes) + 1 - len(known))))
        if tracks:
            self._ids_of_tracks = ids.astype(np.uint64)
        self._objects = self._objects.astype(np.result_type(self._objects, ids), copy=False)
        self._objects[index] = ids[objects].reshape(part.shape)
        self._classes |= zip(ids[1:].tolist(), classes.tolist(), strict=True)
        kinds = np.array([BACKGROUND, *classes.tolist()])
        own = classes_of(self._annotation, kept[inside := kept > 0])
        labels = kinds.astype(np.min_scalar_type(max(kinds.max(), own.max(initial=0))))[objects]
        labels[inside] = own
        return labels.reshape(part.shape)

    def objects_in(self, part: Grid) -> Array:
        return self._objects[self._annotation.grid.index(part)].reshape(part.space_shape)

    def clear(self, part: Grid) -> None:
        self._objects[self._annotation.grid.index(part)] = 0

    def into(self, result: Result) -> Result:
        objects = Raster.of(self._objects)
        classes = {number: self._classes[number] for number in sorted(objects.ids)}
        return replace(
            result, objects=objects, object_classes=classes, former=self._former(objects)
        )

    def _former(self, objects: Raster) -> Raster | None:
        """The earlier objects whose ids none has now, and tracks in frames that have none yet."""
        before, taken = self._annotation.result, objects.ids | self._used
        former, grid = None, self._annotation.grid
        parts = grid.parts(self._space) if self._space else []
        empty = [index for index in map(grid.index, parts) if not self._objects[index].any()]
        for raster, earlier in zip(
            filter(None, (before.objects, before.former)), self._earlier, strict=True
        ):
            own = earlier * np.isin(earlier, np.array(list(raster.ids - taken), earlier.dtype))
            going = np.array(list(raster.ids & objects.ids), earlier.dtype)
            for index in empty if len(going) else ():
                np.copyto(own[index], earlier[index], where=np.isin(earlier[index], going))
            if own.any():
                former = own if former is None else np.where(former, former, own)
        return None if former is None else Raster.of(former)

    def _ids(self, objects: Array, earlier: list[Array], ids: Array) -> Array:
        """By number. An object that `ids` lacks takes the id of the one that it shares most with.

        The last result's have the first choice, and then the former ones.
        """
        for others in earlier:
            both = (objects > 0) & (others > 0)
            for number, old, _ in overlaps(objects[both], others[both]):
                if not ids[number] and old not in self._used:
                    ids[number] = old
                    self._used.add(old)
        new = (np.bincount(objects[objects > 0], minlength=len(ids)) > 0) & (ids == 0)
        start, self._next = self._next, self._next + int(new.sum())
        ids[new] = np.arange(start, self._next)
        return ids.astype(np.min_scalar_type(self._next))


def pieces_of(labels: Array, *, corners: bool = False) -> tuple[Array, Array]:
    """Each connected piece of a class other than background as an object, and its class."""
    reach = labels.ndim if corners else 1
    pieces, count = label(labels * (labels > BACKGROUND), connectivity=reach, return_num=True)
    classes = np.zeros(count + 1, labels.dtype)
    classes[pieces] = labels
    return pieces, classes[1:]


def classes_of(annotation: Annotation, kept: Array) -> Array:
    """The class id for each id of a kept object, and the background for 0."""
    by_name: Mapping[str, int] = {c.name: c.id for c in annotation.classes if c.id != BACKGROUND}
    ids, numbers = np.unique(kept, return_inverse=True)
    names = annotation.object_classes
    kinds = [by_name.get(names.get(n, ""), OBJECT) if n else BACKGROUND for n in ids.tolist()]
    return np.array(kinds, np.int64)[numbers]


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


def _imported(annotation: Annotation) -> tuple[Array, Array] | None:
    """Where imported objects stand in place of found ones, and what was dabbed since."""
    if not annotation.imported:
        return None
    window, dabs = annotation.window, seeds_of(annotation) > BACKGROUND
    closed = np.zeros(window.shape, bool)
    for patch in annotation.imported:
        if common := patch.window.common(window):
            closed[common.within(window)] = True
            dabs[common.within(window)] &= patch.labels.read()[common.within(patch.window)] == 0
    return closed, dabs


def _unclaimed(objects: Array, claimed: Array) -> Array:
    """Without the `claimed` pixels, and without the rims that those would leave."""
    if not (numbers := np.unique(objects[claimed])).any():
        return objects
    boxes, left = ndimage.find_objects(objects), objects.copy()
    for number in numbers[numbers > 0].tolist():
        box = boxes[number - 1]
        whole = objects[box] == number
        left[box][whole & ~_remainder(whole, whole & ~claimed[box])] = 0
    return left


def _remainder(whole: Array, free: Array) -> Array:
    """The largest piece of what is `free` of an object, if that is an object still."""
    if free.sum() < _SLIVER * whole.sum():
        return np.zeros_like(free)
    pieces = label(free)
    piece = pieces == np.bincount(pieces[free]).argmax()
    solid = piece.sum() > _BULK * whole.sum() or _thickness(piece) >= _THICK * _thickness(whole)
    return piece & solid


def _thickness(mask: Array) -> float:
    """Within its planes."""
    planes = mask.reshape(-1, *mask.shape[-2:])
    return max(float(ndimage.distance_transform_edt(np.pad(one, 1)).max()) for one in planes)
