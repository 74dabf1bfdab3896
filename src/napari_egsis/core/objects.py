"""An object set: a label image with a table that has a row for each object."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from napari_egsis.core.arrays import Array, run_starts
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.window import Window

STORES = ("labels", "rejected", "former", "imported")
IMPORTED, DABBED_BEFORE_IMPORT, DONE = 1, 2, 3
"""The values of `ObjectSet.imported`. Training closes an image that is done with the last."""
_HOPS = 0.2
"""Ids are no tracks if this share of them changes from one frame to the next."""


class Status(StrEnum):
    PREDICTED = "predicted"
    """A step found the object, and its next run may change it."""
    ACCEPTED = "accepted"
    """The user kept, corrected or imported the object, so runs leave it alone."""
    REJECTED = "rejected"
    """The user deleted the object, and no run brings it back."""


class Row(NamedTuple):
    class_id: int
    status: Status = Status.PREDICTED
    parent: int = 0
    """The id of the object in another set that this one was made from, or 0."""
    predecessor: int = 0
    """The id of the track that divided into this one or, in another class, was this one, or 0."""
    is_example: bool = False
    """Whether the user has set the class, so that it stays and can teach phenotypes."""


Pixel = tuple[int, ...]
LinkKind = Literal["link", "division", "break", "undivision"]
"""The last leads from a cell whose division was removed to the daughter that it gave up."""
SEVERED = ("break", "undivision")


class Pin(NamedTuple):
    """A link between two frames that the user has set or broken, and that all linking obeys.

    Each of its objects is named by a pixel, since ids change with the links.
    """

    source: Pixel
    target: Pixel
    kind: LinkKind


@dataclass(frozen=True)
class ObjectSet:
    labels: LabelStore
    """The predicted and the accepted objects. An object has one id in all its frames."""
    rejected: LabelStore
    """The pixels that the user deleted, under the ids that they had."""
    former: LabelStore
    """Objects that earlier runs predicted. If a run finds one again, it gets its old id back."""
    imported: LabelStore
    """Where imported objects replace predictions, so that a run adds only newly dabbed objects."""
    rows: Mapping[int, Row] = field(default_factory=dict)
    pins: tuple[Pin, ...] = ()
    """The oldest comes first. Their pixels are those of the whole stores."""
    phenotypes: Mapping[int, int] = field(default_factory=dict)
    """The classes that examples or thresholds last gave, for the window. They are not stored."""

    @classmethod
    def blank(cls, empty: LabelStore) -> Self:
        return cls(empty, empty, empty, empty)

    def __bool__(self) -> bool:
        return bool(self.labels)

    def ids(self, status: Status) -> list[int]:
        return [number for number, row in self.rows.items() if row.status == status]

    @cached_property
    def examples(self) -> dict[int, int]:
        """The class of each object whose class the user has set."""
        known = self.labels.ids
        return {n: row.class_id for n, row in self.rows.items() if row.is_example and n in known}

    @cached_property
    def shown_classes(self) -> dict[int, int]:
        """The class of each object, with its phenotype if it has one."""
        own = {n: self.phenotypes.get(n, row.class_id) for n, row in self.rows.items()}
        return own | self.examples

    @cached_property
    def predecessors(self) -> dict[int, int]:
        """The mother of each track that began at a division, or at a change of class."""
        known = self.labels.ids
        return {
            n: row.predecessor for n, row in self.rows.items() if row.predecessor and n in known
        }

    @cached_property
    def next_id(self) -> int:
        """The first id that no object has or had. Every new object gets its id from here."""
        return (
            max(max(ids, default=0) for ids in (self.rows, self.rejected.ids, self.former.ids)) + 1
        )

    @cached_property
    def accepted(self) -> LabelStore:
        if not self.ids(Status.ACCEPTED):
            return self.labels.cleared()
        return self.labels.without(self.ids(Status.PREDICTED))

    @cached_property
    def predicted(self) -> LabelStore:
        accepted = self.ids(Status.ACCEPTED)
        return self.labels.without(accepted) if accepted else self.labels

    @cached_property
    def corrections(self) -> tuple[Any, ...]:
        """All that the user did to the set. No run changes this value."""
        rows = {number: self.rows[number] for number in self.ids(Status.ACCEPTED)}
        for number, row in rows.items():
            if row.predecessor and row.predecessor not in rows:  # Runs decide on such a mother.
                rows[number] = row._replace(predecessor=0)
        return self.accepted, rows, self.rejected, self.imported, self.pins

    def changed(self, rows: Mapping[int, Row] = {}, **stores: Any) -> Self:
        """The set with these rows and stores. Its table is brought in line with its labels."""
        new, table = replace(self, **stores), {}
        for number, row in sorted({**self.rows, **rows}.items()):
            if row.predecessor and row.predecessor not in new.labels.ids:
                row = row._replace(predecessor=0)
            if number in new.labels.ids:
                table[number] = row
            elif number in new.rejected.ids:
                table[number] = row._replace(status=Status.REJECTED)
        return replace(new, rows=table)

    def accepting(self, ids: Collection[int], **fields: Any) -> Self:
        """The set in which these objects are accepted, and have any other `fields` of a row."""
        changes: dict[str, Any] = fields | {"status": Status.ACCEPTED}
        return self.changed({number: self.rows[number]._replace(**changes) for number in ids})

    def mapped(self, change: Callable[[LabelStore], LabelStore]) -> Self:
        """The set with `change` applied to each of its stores."""
        stores: dict[str, Any] = {name: change(getattr(self, name)) for name in STORES}
        return self.changed(**stores)

    def without_predictions(self) -> Self:
        """The set in which the predicted objects have become former ones."""
        if not self.predicted:
            return self
        found = self.predicted.read()
        former = self.former.write(np.where(found, found, self.former.read()))
        return self.changed(labels=self.accepted, former=former)

    def seen_through(self, window: Window) -> Self:
        """The set in another window. Predicted objects stay only inside it, for their ids."""
        found, accepted = self.predicted.read(window), self.accepted.seen_through(window)
        return self.changed(
            labels=accepted.write(np.where(found, found, accepted.read())),
            rejected=self.rejected.seen_through(window),
            former=self.former.seen_through(window).cropped(),
            imported=self.imported.seen_through(window),
        )

    def classes_of(self, labels: Array, background: int) -> Array:
        """The class id of each pixel's object, and `background` where there is none."""
        ids, numbers = np.unique(labels, return_inverse=True)
        classes = [self.rows[n].class_id if n else background for n in ids.tolist()]
        return np.array(classes, np.int64)[numbers].reshape(labels.shape)


def dividing(mothers: Mapping[int, int]) -> set[int]:
    """The mothers that have several daughters. An only child just continues her mother."""
    return {mother for mother, count in Counter(mothers.values()).items() if count > 1}


class Hops(NamedTuple):
    """What became of the ids in the step from one frame to the next."""

    staying: int
    """How many objects lie on an object of the earlier frame."""
    hopped: int
    """How many of those have another id than that object."""
    recounted: bool
    """Whether the number of objects changes."""


def are_no_tracks(steps: Sequence[Hops], *, gapless: bool) -> bool:
    """Whether ids hop so often that each frame must have been numbered on its own.

    If every frame's ids are `gapless` from 1, they may hop only when an object comes or goes.
    """
    groups = steps, *([step] for step in steps if gapless and step.recounted)
    return any(sum(x.hopped for x in own) > _HOPS * sum(x.staying for x in own) for own in groups)


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects that a step found in one plane or volume, before they get their ids."""

    labels: Array
    """0 for the background, and labels that count from 1."""
    classes: Array
    """The class id of each label, with an unused entry for 0."""
    dabs: Array | None = None
    """A mask of where the user has marked one object, which linking must not split."""
    barred: Array | None = None
    """A mask of where the user has ruled out objects, so that linking must add none."""
    ids: Array | None = None
    """The id that each label must get, if it is made from the parent's object of that id."""
    predecessors: Array | None = None
    """If the labels are tracks, the label of each one's mother, or 0."""

    @classmethod
    def of(
        cls,
        objects: Array,
        rows: Mapping[int, Row] | int = 1,
        dabs: Array | None = None,
        *,
        keep_ids: bool = False,
    ) -> Self:
        """Number objects that have any ids. `rows` gives their classes, or is the class of all."""
        flat = objects.reshape(-1)
        starts = run_starts(flat)
        ids = np.union1d(flat[starts][flat[starts] > 0], np.zeros(1, objects.dtype))
        numbers = np.repeat(ids.searchsorted(flat[starts]), np.diff(starts, append=len(flat)))
        own = [rows if isinstance(rows, int) else rows[n].class_id for n in ids[1:].tolist()]
        kept = ids.astype(np.uint64) if keep_ids else None
        return cls(numbers.reshape(objects.shape), np.array([0, *own]), dabs, ids=kept)

    def within(self, area: Array) -> Self:
        """The objects that have at least half of their pixels in a mask."""
        labels, count = self.labels, len(self.classes)
        sizes, inside = (
            np.bincount(x, minlength=count) for x in (labels[labels > 0], labels[area])
        )
        return replace(self, labels=labels * (2 * inside >= sizes)[labels])

    def sorted_by_class(self) -> Self:
        """The same objects, numbered class by class, as tiled results number them."""
        order = np.append(0, 1 + np.argsort(self.classes[1:], kind="stable"))
        if (np.diff(order) > 0).all():
            return self
        ids = None if self.ids is None else self.ids[order]
        labels = np.argsort(order).astype(self.labels.dtype)[self.labels]
        return replace(self, labels=labels, classes=self.classes[order], ids=ids)

    def reshaped(self, shape: tuple[int, ...], index: Any = ...) -> Self:
        """The same objects in another shape, after an `index` has cut out a part of them."""
        dabs, barred = (
            x if x is None else x[index].reshape(shape) for x in (self.dabs, self.barred)
        )
        return replace(self, labels=self.labels[index].reshape(shape), dabs=dabs, barred=barred)
