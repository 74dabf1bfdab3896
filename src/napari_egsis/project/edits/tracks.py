"""The tracks of a time-lapse while an edit cuts and joins them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import ObjectSet, Pixel, Row, Status, dividing
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.series import time_axis


class Detection(NamedTuple):
    """A track in one frame, which counts from the start of the annotation's window."""

    id: int
    frame: int


class Tracks:
    """A copy of a set's labels and rows that can be changed. Pixels are those of its window."""

    def __init__(self, annotation: Annotation, objects: ObjectSet | None = None) -> None:
        if (time := time_axis(annotation)) is None:
            raise InputError("Only the objects of a time-lapse have tracks.")
        self._set = annotation.objects if objects is None else objects
        self._axis, self._next = annotation.grid.axes.index(time), self._set.next_id
        self._labels = self._set.labels.read(room=self._next + 8)
        self._frames = np.moveaxis(self._labels, self._axis, 0)
        self._rows, self._known = dict(self._set.rows), dict[int, Array]()
        mothers = dividing(old := annotation.objects.predecessors)
        self._sisters = {number for number, mother in old.items() if mother in mothers}

    def at(self, pixel: Pixel) -> Detection:
        """The object at a pixel. Its id is 0 if there is none, as outside the window."""
        inside = all(0 <= p < n for p, n in zip(pixel, self._labels.shape, strict=True))
        return Detection(int(self._labels[pixel]) if inside else 0, int(pixel[self._axis]))

    def middle(self, detection: Detection) -> Pixel:
        """The pixel that lies deepest in an object."""
        mask = self._frames[detection.frame] == detection.id
        (box,) = ndimage.find_objects(mask.view(np.uint8))
        depth = ndimage.distance_transform_edt(np.pad(mask[box].squeeze(), 1))
        deepest = depth[(slice(1, -1),) * depth.ndim].argmax() if depth.ndim else 0
        place = np.add(np.unravel_index(deepest, mask[box].shape), [span.start for span in box])
        return tuple(np.insert(place, self._axis, detection.frame).tolist())

    def frames(self, number: int) -> Array:
        """The frames in which a track has pixels."""
        if number not in self._known:
            self._known[number] = np.flatnonzero([(one == number).any() for one in self._frames])
        return self._known[number]

    def mother(self, number: int) -> int:
        return self._rows[number].predecessor

    def daughters(self, number: int) -> list[int]:
        own = (n for n, row in self._rows.items() if row.predecessor == number)
        return [n for n in own if self._rows[n].status != Status.REJECTED]

    def before(self, detection: Detection) -> Detection | None:
        """The object that another is linked to in an earlier frame: itself, or its mother."""
        for number in (detection.id, self.mother(detection.id)):
            frames = self.frames(number) if number else np.zeros(0, int)
            if len(earlier := frames[frames < detection.frame]):
                return Detection(number, int(earlier[-1]))
        return None

    def beside(self, detection: Detection, step: int) -> Pixel | None:
        """The middle of an object in its track's next frame, or with -1 in the previous one."""
        frames = self.frames(detection.id)
        index = int(frames.searchsorted(detection.frame)) + step
        if index not in range(len(frames)):
            return None
        return self.middle(Detection(detection.id, int(frames[index])))

    def cut(self, number: int, frame: int) -> int:
        """Make a track of its own from `frame` on, which takes the daughters. Return its id."""
        frames = self.frames(number)
        if not frames[0] < frame <= frames[-1]:
            return number
        new, self._next = self._next, self._next + 1
        self._rows[new] = self._rows[number]._replace(predecessor=0)
        self._hand_over(number, new, frames[frames >= frame])
        return new

    def join(self, first: int, second: int) -> None:
        """Continue a track with a later one. The whole is accepted if either was.

        So it is if their classes differ, since a run would part them again.
        """
        row = self._rows[second]
        if row.status == Status.ACCEPTED or row.class_id != self._rows[first].class_id:
            self._rows[first] = self._rows[first]._replace(status=Status.ACCEPTED)
        self._hand_over(second, first, self.frames(second))
        self.set_mother(second, 0)

    def set_mother(self, number: int, mother: int) -> None:
        self._rows[number] = self._rows[number]._replace(predecessor=mother)

    def settle(self, mother: int) -> None:
        """Undo what is left of a division that has lost a daughter, or whose frames overlap."""
        last = max(self.frames(mother), default=-1)
        for daughter in self.daughters(mother):
            if min(self.frames(daughter), default=last + 1) <= last:
                self.set_mother(daughter, 0)
        if len(left := self.daughters(mother)) == 1 and left[0] in self._sisters:
            self.join(mother, left[0])

    def objects(self) -> ObjectSet:
        return self._set.changed(self._rows, labels=self._set.labels.write(self._labels))

    def _hand_over(self, old: int, new: int, frames: Array) -> None:
        for frame in frames:
            self._frames[frame][self._frames[frame] == old] = new
        for daughter in self.daughters(old):
            self.set_mother(daughter, new)
        self._known.pop(old, None)
        self._known.pop(new, None)


def with_whole_divisions(
    annotation: Annotation, after: ObjectSet, heirs: Mapping[int, int]
) -> ObjectSet:
    """The objects `after` an edit, in which each mother still ends before two daughters begin.

    `heirs` has each edited id, with the id that most of its changed pixels have now, or 0.
    """
    old, left = annotation.objects.predecessors, after.labels.ids
    touched = {n: mother for n, mother in old.items() if n in heirs or mother in heirs}
    if not touched or time_axis(annotation) is None:
        return after
    rows: dict[int, Row] = {}
    for number, mother in touched.items():
        if number in left and mother not in left and heirs[mother] != number:
            rows[number] = after.rows[number]._replace(predecessor=heirs[mother])
    tracks = Tracks(annotation, after := after.changed(rows))
    mothers = {after.rows[n].predecessor for n in touched if n in left} | {*touched.values()}
    for mother in sorted(mothers & left, key=lambda n: -max(tracks.frames(n), default=0)):
        tracks.settle(mother)
    return tracks.objects()
