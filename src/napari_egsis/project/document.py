"""The project: its annotations, one history for them all, and whether they are saved."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_egsis.project.annotation import Annotation, Result
from napari_egsis.project.folder import Folder
from napari_egsis.project.raster import Raster
from napari_egsis.project.view import Controls, View

HISTORY = 200
_HISTORY_BYTES = 2**28
Changes = Mapping[str, Annotation | None]
"""By id. None takes an annotation out of the project."""


@dataclass(frozen=True)
class Snapshot:
    """A project at one moment, which another thread can save."""

    annotations: tuple[Annotation, ...] = ()
    present: str | None = None
    """The one that was shown last."""
    views: Mapping[str, View] = field(default_factory=dict)
    controls: Controls = field(default_factory=Controls)
    revision: int = 0
    """Counts the changes that are not in the annotations, such as an image's scale."""
    folder: Folder | None = None


@dataclass(frozen=True)
class Home:
    """A project's file, with its size and time as last read or written."""

    path: Path
    stamp: tuple[int, int]


@dataclass(frozen=True)
class Step:
    name: str
    other: Changes
    """The annotations on its far side."""


class Project:
    def __init__(self, snapshot: Snapshot | None = None, home: Home | None = None) -> None:
        snapshot = snapshot or Snapshot()
        self.home, self.views, self.controls = home, dict(snapshot.views), snapshot.controls
        self.folder = snapshot.folder
        self._annotations: dict[str, Annotation | None] = {a.id: a for a in snapshot.annotations}
        """One that was taken out keeps its place, for an undo."""
        self._present = self._last = snapshot.present
        self._revision = snapshot.revision
        self._saved, self._saved_revision = _by_id(snapshot), snapshot.revision
        self._past: deque[Step] = deque(maxlen=HISTORY)
        self._future: deque[Step] = deque()
        self._untouched: set[str] = set()
        self._passing: set[str] = set()

    @property
    def annotations(self) -> list[Annotation]:
        return [annotation for annotation in self._annotations.values() if annotation]

    @property
    def present(self) -> Annotation | None:
        return self._annotations.get(self._present or "")

    @property
    def unsaved(self) -> bool:
        now, saved = self.annotations, self._saved
        changed = len(now) != len(saved) or any(_differ(a, saved.get(a.id)) for a in now)
        return bool(now) and (changed or self._revision != self._saved_revision)

    @property
    def undoable(self) -> str | None:
        return self._past[-1].name if self._past else None

    @property
    def redoable(self) -> str | None:
        return self._future[-1].name if self._future else None

    def is_untouched(self, annotation: Annotation) -> bool:
        """Whether it is as it was added, and has not been saved."""
        return annotation.id in self._untouched

    def add(self, annotation: Annotation, *, passing: bool = False) -> None:
        """Opening is no step, and no work. A `passing` one goes again if it is left untouched."""
        self._annotations[annotation.id] = self._saved[annotation.id] = annotation
        self._untouched.add(annotation.id)
        if passing:
            self._passing.add(annotation.id)
        elif self.home:
            self.touch()

    def hold(self, annotation: Annotation) -> None:
        """It is no longer passing."""
        self._passing.discard(annotation.id)

    def move(self, annotation: Annotation) -> None:
        """Replace it by the same work in another window or with shared settings, as no step."""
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
            self.forget(left)

    def change(self, name: str, changes: Changes) -> None:
        """One step of the history."""
        if any(_differ(self._annotations.get(key), value) for key, value in changes.items()):
            self._future.clear()
            self._past.append(self._swap(Step(name, changes)))
            while len(self._past) > 1 and _weight(self._past) > _HISTORY_BYTES:
                self._past.popleft()
        else:
            self._annotations.update(changes)

    def set_result(self, annotation: Annotation, result: Result) -> None:
        """A result follows from the steps before it, so it is none of its own."""
        self._annotations[annotation.id] = annotation = replace(annotation, result=result)
        if self.is_untouched(annotation):
            self.adjust(annotation)

    def undo(self) -> None:
        if self._past:
            self._future.append(self._swap(self._past.pop()))

    def redo(self) -> None:
        if self._future:
            self._past.append(self._swap(self._future.pop()))

    def touch(self) -> None:
        """Something that is worth saving has changed outside the history."""
        self._revision += 1

    def snapshot(self) -> Snapshot:
        annotations = tuple(self.annotations)
        views = {a.id: self.views[a.id] for a in annotations if a.id in self.views}
        return Snapshot(annotations, self._last, views, self.controls, self._revision, self.folder)

    def mark_saved(self, snapshot: Snapshot, home: Home) -> None:
        self.home, self._saved, self._saved_revision = home, _by_id(snapshot), snapshot.revision
        self._untouched -= self._saved.keys()

    def _swap(self, step: Step) -> Step:
        """The annotation that changes becomes the present one, so that the user sees it."""
        back = Step(step.name, {key: self._annotations.get(key) for key in step.other})
        self._annotations.update(step.other)
        self._untouched -= step.other.keys()
        if self._present not in (shown := [key for key, value in step.other.items() if value]):
            gone = [annotation.image for annotation in back.other.values() if annotation]
            shown += [a.id for a in self.annotations if a.image in gone]
            self.show(self._annotations[shown[0]] if shown else self.present)
        return back


def _differ(one: Annotation | None, other: Annotation | None) -> bool:
    return one != other or bool(one and other and _results(one) != _results(other))


def _results(annotation: Annotation) -> tuple[Raster, Raster]:
    result = annotation.result
    return result.labels, result.objects or result.labels.cleared()


def _by_id(snapshot: Snapshot) -> dict[str, Annotation]:
    return {annotation.id: annotation for annotation in snapshot.annotations}


def _weight(steps: deque[Step]) -> int:
    """Steps share the rasters that they do not change."""
    annotations = (a for step in steps for a in step.other.values() if a)
    rasters = (
        raster
        for a in annotations
        for raster in (a.strokes, a.edits, a.objects, a.rejected, a.result.former, *_results(a))
        if raster
    )
    return sum({id(raster.packed): len(raster.packed) for raster in rasters}.values())
