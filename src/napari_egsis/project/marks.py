"""What an annotation tells the engine about each plane or volume."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import LabelStore
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, read_seeds
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.prompts import Prompts
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Marks:
    seeds: Array
    box: Array | None
    kept: Array | None
    """A mask of the accepted objects, which no outline may claim."""
    ids: frozenset[int]
    box_class: int = OBJECT
    """The class of the object in the box, unless a stroke marks it with another."""
    prompts: bool = False
    """Whether the marks go to SAM, which needs no background stroke."""
    bounded: bool = False
    """Whether boxes on several slices end the object at the first and the last of those."""

    @property
    def solvable(self) -> bool:
        alone = self.prompts and bool(self.ids - {BACKGROUND})
        return self.box is not None or len(self.ids) > 1 or alone

    @property
    def stray(self) -> bool:
        """Whether an object is marked outside the box, on a slice that has one."""
        if (box := self.box) is None or not self.ids - {BACKGROUND}:
            return False
        outside = (self.seeds > BACKGROUND) & ~box
        if box.ndim == 3 and outside.any():
            used = (box.any(axis=axes, keepdims=True) for axes in ((1, 2), (0, 2), (0, 1)))
            outside &= min(used, key=np.count_nonzero)
        return bool(outside.any())

    def obeyed_by(self, labels: Array, settings: Settings) -> Array:
        """The engine's labels with the box's class, and without the accepted objects.

        What was reached only through accepted objects goes too. Those are not made background
        seeds, since the next object often looks the same.
        """
        labels = labels.reshape(self.seeds.shape)
        if self.box is not None and self.box_class != OBJECT and self.seeds.max() <= BACKGROUND:
            labels = np.where(labels == OBJECT, self.box_class, labels.astype(np.int64))
        if self.kept is None or not (self.kept & (labels != BACKGROUND)).any():
            return labels
        labels = np.where(self.kept, BACKGROUND, labels)
        if settings.reach == "local" and self.box is None:
            pieces = label(labels, background=BACKGROUND)
            labels[~np.isin(pieces, pieces[self.seeds > 0])] = BACKGROUND
        return labels

    def checksum(self, settings: Settings) -> str:
        """Saved projects hold this checksum, so its formula must not change."""
        digest = hashlib.sha256(json.dumps(changed_settings(settings), sort_keys=True).encode())
        for array in (self.seeds, self.box, self.kept):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        digest.update(str(self.box_class).encode() * (self.box_class != OBJECT))
        return digest.hexdigest()[:16]


def changed_settings(settings: Settings) -> dict[str, Any]:
    """The settings that are not at their defaults, so that a new setting changes no checksum."""
    return dict(sorted(asdict(settings).items() - asdict(Settings()).items()))


def marks_of(annotation: Annotation, parts: Sequence[Grid]) -> dict[Grid, Marks]:
    grid, strokes = annotation.grid, annotation.strokes.read()
    objects = annotation.objects.accepted.read() if annotation.objects.accepted else None
    prompts = Prompts.of(annotation.points, annotation.shapes, grid)
    marks, settings, guided = {}, annotation.settings, annotation.uses_sam
    followed = settings.method != "thesis" and settings.reach == "local"
    for part in parts:
        own = strokes[grid.index(part)].reshape(part.space_shape)
        seeds = prompts.with_points(own, part)
        box = prompts.box(part, followed=followed, guided=guided)
        refuse_trimap_levels(ids := frozenset(read_seeds(seeds, seeds.shape).ids.tolist()))
        if box is None and annotation.strokes_mark_box and BACKGROUND in ids:
            box = own != BACKGROUND
        kept = None if objects is None else objects[grid.index(part)].reshape(own.shape) > 0
        kept = kept if np.any(kept) else None
        bounded = not (followed and guided) and prompts.are_on_several_slices(part)
        inside = prompts.class_in(part)
        marks[part] = Marks(seeds, box, kept, ids, inside, prompts=guided, bounded=bounded)
    return marks


def is_series(annotation: Annotation, parts: Collection[Grid]) -> bool:
    """Whether outlines are followed from each plane or volume into the next."""
    return annotation.stack.startswith("each") and len(parts) > 1


def checksums(annotation: Annotation, marks: Mapping[Grid, Marks]) -> dict[Grid, str]:
    """A checksum of the marks of each part or, in a series, of the marks of all parts."""
    own = {part: one.checksum(annotation.settings) for part, one in marks.items()}
    if not is_series(annotation, marks):
        return own
    return dict.fromkeys(own, hashlib.sha256(" ".join(own.values()).encode()).hexdigest()[:16])


def key_of(part: Grid) -> str:
    """Name a part by its axes and its indices along the others, such as "1,2 at 30"."""
    indices = ",".join(str(part.window[a][0]) for a in sorted(part.fixed))
    return f"{','.join(map(str, part.space))} at {indices}"


def solved_axes(annotation: Annotation) -> list[int] | None:
    """The axes of the planes or volumes that the result was made in."""
    key = next(iter(annotation.result.solved), None)
    return list(map(int, key.partition(" ")[0].split(","))) if key else None


def parts_of(annotation: Annotation) -> list[Grid]:
    """The planes or volumes that are segmented apart from each other."""
    grid = annotation.grid
    return grid.parts(solved_axes(annotation) or usual_axes(annotation))


def are_trimap_levels(ids: Collection[int]) -> bool:
    return 128 in ids and set(ids) <= {64, 128, 255}


def refuse_trimap_levels(ids: Collection[int]) -> None:
    if are_trimap_levels(ids):
        raise InputError("The seeds hold a trimap's levels. Undo, and use 'From trimap' instead.")


def usual_axes(annotation: Annotation) -> list[int]:
    """The axes of one plane or volume. Time is among them only if the user takes it for depth."""
    grid = annotation.grid
    if annotation.stack.endswith("plane") or len(grid.space) == 2:
        return grid.space[-2:]
    if len(grid.space) == 3 and annotation.stack == "volume":
        return grid.space
    time = annotation.image.geometry(grid.channel_axis).names.find("T")
    return [a for a in grid.space if a != time][-3:]


def count_objects(annotation: Annotation) -> tuple[int, int]:
    """The number of rows in the window's table, and of ids. A track has a row in each frame."""
    if not annotation.objects:
        return 0, 0
    return _counts(annotation.objects.labels, annotation.grid, tuple(parts_of(annotation)))


@lru_cache(maxsize=2)
def _counts(store: LabelStore, grid: Grid, parts: tuple[Grid, ...]) -> tuple[int, int]:
    ids = len(_ids_in_window(store))
    if len(parts) == 1:
        return ids, ids
    labels = store.read()
    return sum(len(np.unique(own[own > 0])) for own in (labels[grid.index(p)] for p in parts)), ids


def class_counts(annotation: Annotation) -> Counter[int]:
    """The number of objects of each class in the annotation's window. A track counts once."""
    classes = annotation.objects.shown_classes
    return Counter(classes[number] for number in _ids_in_window(annotation.objects.labels))


@lru_cache(maxsize=2)
def _ids_in_window(store: LabelStore) -> frozenset[int]:
    return store.cropped().ids
