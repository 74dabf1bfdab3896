"""The project: its classes, sets and annotations, their history, and whether they are saved."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from napari_egsis.core.labels import LabelStore
from napari_egsis.errors import InputError
from napari_egsis.io.plate_map import PlateMap
from napari_egsis.project.annotation import FIRST_SET, SETUP, Annotation
from napari_egsis.project.classes import Class, completed
from napari_egsis.project.folder import Folder
from napari_egsis.project.options import SetOptions
from napari_egsis.project.view import Controls, View

HISTORY = 200
_HISTORY_BYTES = 2**28
Changes = Mapping[str, Annotation | None]
"""Annotations by id. None takes one out of the project."""


@dataclass(frozen=True)
class Definitions:
    """What all the images of a project share."""

    classes: tuple[Class, ...] = completed(())
    sets: tuple[str, ...] = (FIRST_SET,)
    """The names of the object sets, in the order of the workflow's steps."""
    options: Mapping[str, SetOptions] = field(default_factory=dict)
    """The options of each set that has any."""
    plate_map: PlateMap | None = None

    def of(self, name: str) -> SetOptions:
        return self.options.get(name, SetOptions())

    def with_options(self, name: str, options: SetOptions) -> Self:
        every = {**self.options, name: options}
        return replace(self, options={n: own for n, own in every.items() if own != SetOptions()})

    def children(self, name: str) -> list[str]:
        return [one for one in self.sets if self.of(one).parent == name]

    def in_order(self, names: Iterable[str]) -> list[str]:
        """The sets `names` and those that their options name, each after the ones that it needs."""
        found = (one for name in names for one in (*self.in_order(self.of(name).sources), name))
        return list(dict.fromkeys(found))

    def family(self, name: str) -> list[str]:
        """All the sets that one set's table may depend on, in order."""
        found = [name]
        for one in found:
            found += [x for x in (*self.of(one).sources, *self.children(one)) if x not in found]
        return self.in_order(one for one in self.sets if one in found)


@dataclass(frozen=True)
class Snapshot:
    """A project at one moment, which another thread can save."""

    annotations: tuple[Annotation, ...] = ()
    definitions: Definitions = field(default_factory=Definitions)
    present: str | None = None
    """The id of the annotation that was shown last."""
    views: Mapping[str, View] = field(default_factory=dict)
    controls: Controls = field(default_factory=Controls)
    revision: int = 0
    """Counts the changes that are not in the annotations, such as an image's scale."""
    folder: Folder | None = None

    def in_set(self, name: str) -> list[Annotation]:
        return [one for one in self.annotations if one.set_name == name]

    def sharing(self, name: str) -> list[Annotation]:
        """The annotations of a set that share one model, each in the job that does."""
        return [one.searching for one in self.in_set(name) if one.searching.step.shared]

    def beside(self, annotation: Annotation, name: str) -> Annotation | None:
        """The annotation of the set `name` on the same image or region, if there is one.

        That of a shared job stands for the whole image, wherever its window lies.
        """
        work = [one for one in self.in_set(name) if one.image is annotation.image]
        same = [one for one in work if one.place == annotation.place]
        return next(iter(same + [one for one in work if one.searching.step.shared]), None)

    def on_image(self, annotation: Annotation, name: str) -> Annotation | None:
        """The work of the set `name` on the same image or region, or else on another part of it."""
        own = self.beside(annotation, name)
        others = [x for x in self.in_set(name) if x.image is annotation.image and not x.is_blank]
        if own and (own in others or own.searching.step.shared or not others):
            return own
        if others[1:]:
            raise InputError(
                f"'{annotation.image.name}' has several regions in the set '{name}', so other sets "
                "cannot be related to it. Keep all its objects in one region."
            )
        return next(iter(others), None)

    def inputs(self, annotation: Annotation) -> list[str]:
        """The sets that an annotation's own objects depend on."""
        options = self.definitions.of(annotation.set_name)
        if annotation.step.keeps_ids:
            return options.sources
        seeks = annotation.uses_classifier and annotation.wants_objects
        return [options.parent] * (seeks and options.inside is not None)

    def with_work(self, annotation: Annotation) -> Self:
        """The project with this annotation, in place of any earlier state of it."""
        return replace(
            self, annotations=tuple((_by_id(self) | {annotation.id: annotation}).values())
        )

    def blank_in(self, name: str, like: Annotation) -> Annotation | None:
        """A new annotation on the image of `like`, if the set `name` has a shared model."""
        lead = next(iter(self.sharing(name)), None)
        return lead and Annotation.blank(like.images, like.grid, lead, stack=like.stack)

    def class_names(self, ids: Iterable[int] = ()) -> dict[int, str]:
        return {entry.id: entry.name for entry in completed(self.definitions.classes, ids)}


@dataclass(frozen=True)
class Home:
    """A project's file, with its size and time as last read or written."""

    path: Path
    stamp: tuple[int, int]


@dataclass(frozen=True)
class _HistoryEntry:
    name: str
    other: Changes
    """The annotations as they are on the other side of the change."""
    definitions: Definitions | None
    """Likewise the definitions, if the change touched them."""


class Document:
    def __init__(self, snapshot: Snapshot | None = None, home: Home | None = None) -> None:
        snapshot = snapshot or Snapshot()
        self.home, self.views, self.controls = home, dict(snapshot.views), snapshot.controls
        self.folder = snapshot.folder
        self.definitions = self._saved_definitions = snapshot.definitions
        self._annotations: dict[str, Annotation | None] = {a.id: a for a in snapshot.annotations}
        """An annotation that was taken out keeps its place in the order, for an undo."""
        self._present = self._last = snapshot.present
        self._revision = snapshot.revision
        self._saved, self._saved_revision = _by_id(snapshot), snapshot.revision
        self._past: deque[_HistoryEntry] = deque(maxlen=HISTORY)
        self._future: deque[_HistoryEntry] = deque()
        self._untouched: set[str] = set()
        self._passing: set[str] = set()

    @property
    def annotations(self) -> list[Annotation]:
        return [annotation for annotation in self._annotations.values() if annotation]

    @property
    def present(self) -> Annotation | None:
        return self._annotations.get(self._present or "")

    @property
    def classes(self) -> tuple[Class, ...]:
        return self.definitions.classes

    @property
    def has_work(self) -> bool:
        return bool(self._past or self.home) or not all(map(self.is_untouched, self.annotations))

    @property
    def unsaved(self) -> bool:
        now, saved = self.annotations, self._saved
        changed = len(now) != len(saved) or any(_differ(a, saved.get(a.id)) for a in now)
        changed |= self.definitions != self._saved_definitions
        return bool(now) and (changed or self._revision != self._saved_revision)

    @property
    def undoable(self) -> str | None:
        return self._past[-1].name if self._past else None

    @property
    def redoable(self) -> str | None:
        return self._future[-1].name if self._future else None

    def is_untouched(self, annotation: Annotation) -> bool:
        """Whether an annotation is as it was added, and has not been saved."""
        return annotation.id in self._untouched

    def add(self, annotation: Annotation, *, passing: bool = False) -> Annotation:
        """Add an annotation outside the history. A `passing` one goes if it is left untouched."""
        annotation = self._with_shared_setup(None, annotation)[0]
        self._annotations[annotation.id] = self._saved[annotation.id] = annotation
        self._untouched.add(annotation.id)
        if passing:
            self._passing.add(annotation.id)
        elif self.home:
            self.touch()
        return annotation

    def adopt(self, classes: tuple[Class, ...]) -> None:
        """Take the classes that came with a file, which is no change of the user's."""
        self.definitions = replace(self.definitions, classes=classes)
        if not self.has_work:
            self._saved_definitions = self.definitions

    def hold(self, annotation: Annotation) -> None:
        """Keep a passing annotation in the project, even if it stays untouched."""
        self._passing.discard(annotation.id)

    def move(self, annotation: Annotation) -> None:
        """Replace an annotation by the same work in another form, outside the history."""
        before, self._annotations[annotation.id] = self._annotations[annotation.id], annotation
        if not _differ(before, self._saved.get(annotation.id)):
            self._saved[annotation.id] = annotation

    def adjust(self, annotation: Annotation) -> None:
        """Replace an untouched annotation, as if it had been added so."""
        self._annotations[annotation.id] = self._saved[annotation.id] = annotation

    def forget(self, annotation: Annotation) -> None:
        """Take back the adding of an untouched annotation."""
        for entries in (self._annotations, self._saved, self.views):
            entries.pop(annotation.id, None)

    def show(self, annotation: Annotation | None) -> None:
        left, self._present = self.present, annotation.id if annotation else None
        self._last = self._present or self._last
        if left and left.id != self._present and left.id in self._passing & self._untouched:
            for one in self.annotations:  # So do the other sets that were only made for it.
                passing = one.id in self._passing & self._untouched
                if one is left or (
                    passing and one.place == left.place != (annotation and annotation.place)
                ):
                    self.forget(one)

    def change(self, name: str, changes: Changes, definitions: Definitions | None = None) -> None:
        """Make one change that can be undone. Images that share a model follow a new setup."""
        changes = dict(changes)
        for key, annotation in list(changes.items()):
            if annotation:
                before = self._annotations.get(key)
                shared = self._with_shared_setup(before, annotation)
                changes[key] = shared[0]
                for other in shared[1:]:
                    changes.setdefault(other.id, other)
        definitions = None if definitions == self.definitions else definitions
        if definitions or any(_differ(self._annotations.get(k), v) for k, v in changes.items()):
            self._future.clear()
            self._past.append(self._swap(_HistoryEntry(name, changes, definitions)))
            while len(self._past) > 1 and _weight(self._past) > _HISTORY_BYTES:
                self._past.popleft()
        else:
            self._annotations.update(changes)

    def amend(self, name: str, changes: Changes) -> None:
        """Make a change. If the last one has the same name, the two are undone together."""
        last = self._past[-1] if self.undoable == name else None
        self.change(name, changes)
        if last and self._past[-1] is not last and len(self._past) > 1:
            newer = self._past.pop()
            self._past[-1] = replace(last, other={**newer.other, **last.other})

    def choose(self, name: str, annotation: Annotation) -> None:
        """Change an option. While no work depends on it, that stays out of the history."""
        before = self._annotations[annotation.id]
        changed = self._with_shared_setup(before, annotation)
        if before and before.is_blank and all(map(self.is_untouched, changed)):
            for one in changed:
                self.adjust(one)
        else:
            self.change(name, {annotation.id: annotation})

    def set_result(self, computed: Annotation) -> None:
        """Take what a run gave. It follows from earlier changes, so it is not undone on its own."""
        own = self._annotations[computed.id]
        assert own
        self._annotations[own.id] = own = own.with_result(computed.result, computed.objects)
        if self.is_untouched(own):
            self.adjust(own)

    def set_inputs(self, reader: Annotation, computed: Iterable[Annotation]) -> None:
        """Take the work on other sets that a run has made or updated for `reader`."""
        passing = reader.id in self._passing & self._untouched
        for one in computed:
            own = self._annotations.get(one.id)
            if own == one:
                self.set_result(one)
            elif own and own.grid != one.grid:
                self.move(one)
            elif one.id not in self._annotations and not self.snapshot().beside(one, one.set_name):
                self.add(one, passing=True)
            if not passing:
                self.hold(one)

    def undo(self) -> None:
        if self._past:
            self._future.append(self._swap(self._past.pop()))
            self._share_again()

    def redo(self) -> None:
        if self._future:
            self._past.append(self._swap(self._future.pop()))
            self._share_again()

    def touch(self) -> None:
        """Something that is worth saving has changed outside the history."""
        self._revision += 1

    def snapshot(self) -> Snapshot:
        annotations = tuple(self.annotations)
        views = {a.id: self.views[a.id] for a in annotations if a.id in self.views}
        return Snapshot(
            annotations,
            self.definitions,
            self._last,
            views,
            self.controls,
            self._revision,
            self.folder,
        )

    def mark_saved(self, snapshot: Snapshot, home: Home) -> None:
        self.home, self._saved, self._saved_revision = home, _by_id(snapshot), snapshot.revision
        self._saved_definitions = snapshot.definitions
        self._untouched -= self._saved.keys()

    def _swap(self, entry: _HistoryEntry) -> _HistoryEntry:
        """Cross a change. An annotation that it changes becomes the present one, to be seen."""
        before = {key: self._annotations.get(key) for key in entry.other}
        back = _HistoryEntry(entry.name, before, entry.definitions and self.definitions)
        self.definitions = entry.definitions or self.definitions
        self._annotations.update(entry.other)
        self._untouched -= entry.other.keys()
        shown = [key for key, value in entry.other.items() if value]
        if self._present not in shown and not (entry.definitions and self.present):
            gone = [annotation.image for annotation in before.values() if annotation]
            shown += [a.id for a in self.annotations if a.image in gone]
            self.show(self._annotations[shown[0]] if shown else self.present)
        return back

    def _share_again(self) -> None:
        """Annotations that were added after a change are not in its entry, and follow here."""
        for annotation in self.annotations:
            if annotation.set_name not in self.definitions.sets:
                self.forget(annotation)
        for other in (
            self._with_shared_setup(self.present, self.present)[1:] if self.present else ()
        ):
            self.move(other)

    def _with_shared_setup(self, before: Annotation | None, after: Annotation) -> list[Annotation]:
        """`after`, and the others that must take its setup. One that joins takes theirs instead."""
        if not after.step.shared:
            return [after]
        same = before and all(getattr(before, name) == getattr(after, name) for name in SETUP)
        if same and before is not after:
            return [after]
        others = [one for one in self.annotations if one.set_name == after.set_name]
        others = [one for one in others if one.id != after.id and one.searching.step.shared]
        lead = others[0].searching if others else None
        if lead and not (
            before
            and (
                before.step.shared or lead.job != after.job or after.classifier != before.classifier
            )
        ):
            return [after.with_setup_of(lead)]
        following = (one.with_setup_of(after) for one in others)
        return [after, *(new for new, old in zip(following, others, strict=True) if new != old)]


def _differ(one: Annotation | None, other: Annotation | None) -> bool:
    if one is other:
        return False
    return one != other or bool(one and other and _results(one) != _results(other))


def _results(annotation: Annotation) -> tuple[LabelStore, LabelStore]:
    return annotation.result.labels, annotation.objects.labels


def _by_id(snapshot: Snapshot) -> dict[str, Annotation]:
    return {annotation.id: annotation for annotation in snapshot.annotations}


def _weight(history: deque[_HistoryEntry]) -> int:
    """The bytes that the history holds. Its entries share the chunks that they do not change."""
    annotations = (a for entry in history for a in entry.other.values() if a)
    stores = {
        id(store): store
        for a in annotations
        for store in (a.strokes, a.edits, a.objects.rejected, a.objects.former, *_results(a))
    }
    return sum({id(c): len(c.packed) for s in stores.values() for _, c in s.chunks}.values())
