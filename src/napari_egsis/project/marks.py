"""What an annotation tells the engine about each plane or volume."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.engine.seeds import BACKGROUND, read_seeds
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.prompts import Prompts
from napari_egsis.settings import Settings


@dataclass(frozen=True)
class Marks:
    seeds: Array
    box: Array | None
    kept: Array | None
    ids: frozenset[int]
    own: Array
    """The seeds without those that it borrows."""
    lender: Grid | None = None
    prompts: bool = False
    """Whether they go to SAM, which needs no background."""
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

    def checksum(self, settings: Settings) -> str:
        """Saved projects hold it. Settings at their defaults are left out, so more can be added."""
        chosen = dict(asdict(settings).items() - asdict(Settings()).items())
        digest = hashlib.sha256(json.dumps(chosen, sort_keys=True).encode())
        for array in (self.seeds, self.box, self.kept):
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]


def marks_of(annotation: Annotation, parts: Sequence[Grid]) -> dict[Grid, Marks]:
    """In an 'each' stack, a part without enough marks has the nearest one's under its own."""
    marks = own_marks(annotation, parts)
    marked = [part for part in parts if marks[part].solvable]
    if marked and annotation.stack.startswith("each"):
        for part in (part for part in parts if not marks[part].solvable):
            nearest = marks[lender := min(marked, key=lambda other: _apart(part, other))]
            seeds = np.where(marks[part].seeds > 0, marks[part].seeds, nearest.seeds)
            marks[part] = replace(
                marks[part], seeds=seeds, box=nearest.box, ids=ids_in(seeds), lender=lender
            )
    return marks


def own_marks(annotation: Annotation, parts: Sequence[Grid]) -> dict[Grid, Marks]:
    grid, strokes = annotation.grid, annotation.strokes.read()
    objects = annotation.objects.read() if annotation.objects else None
    prompts = Prompts.of(annotation.points, annotation.shapes, grid)
    marks, settings, guided = {}, annotation.settings, annotation.uses_sam
    followed = settings.method != "thesis" and settings.reach == "local"
    for part in parts:
        own = strokes[grid.index(part)].reshape(part.space_shape)
        seeds = prompts.with_points(own, part)
        box = prompts.box(part, followed=followed, guided=guided)
        ids = ids_in(seeds)
        if box is None and annotation.strokes_mark_box and BACKGROUND in ids:
            box = own != BACKGROUND
        kept = None if objects is None else objects[grid.index(part)].reshape(own.shape) > 0
        kept = kept if np.any(kept) else None
        bounded = not (followed and guided) and prompts.are_on_several_slices(part)
        marks[part] = Marks(seeds, box, kept, ids, seeds, prompts=guided, bounded=bounded)
    return marks


def is_series(annotation: Annotation, parts: Collection[Grid]) -> bool:
    """Whether outlines are followed from each of its planes or volumes into the next."""
    return annotation.stack.startswith("each") and len(parts) > 1


def checksums(annotation: Annotation, marks: Mapping[Grid, Marks]) -> dict[Grid, str]:
    """Of all that each part's outline depends on: in a series, the marks of every part."""
    own = {part: one.checksum(annotation.settings) for part, one in marks.items()}
    if not is_series(annotation, marks):
        return own
    return dict.fromkeys(own, hashlib.sha256(" ".join(own.values()).encode()).hexdigest()[:16])


def key_of(part: Grid) -> str:
    """Its own axes and its indices along the others, such as "1,2 at 30" for a plane."""
    indices = ",".join(str(part.window[a][0]) for a in sorted(part.fixed))
    return f"{','.join(map(str, part.space))} at {indices}"


def solved_axes(annotation: Annotation) -> list[int] | None:
    """Those of the planes or volumes that the result was made in."""
    key = next(iter(annotation.result.solved), None)
    return list(map(int, key.partition(" ")[0].split(","))) if key else None


def parts_of(annotation: Annotation) -> list[Grid]:
    """The planes or volumes that are segmented apart from each other."""
    grid = annotation.grid
    usual = grid.space[-2 if annotation.stack.endswith("plane") else -3 :]
    return grid.parts(solved_axes(annotation) or usual)


def accepted(annotation: Annotation) -> Annotation:
    """With a result of unknown making taken for that of the present marks, on any pixels."""
    grid, labels = annotation.grid, annotation.result.labels.read()
    marks = own_marks(annotation, parts_of(annotation))
    solved = {
        key_of(part): (checksum, "")
        for part, checksum in checksums(annotation, marks).items()
        if labels[grid.index(part)].any()
    }
    return replace(annotation, result=replace(annotation.result, solved=solved))


def are_trimap_levels(ids: Collection[int]) -> bool:
    return 128 in ids and set(ids) <= {64, 128, 255}


def ids_in(seeds: Array) -> frozenset[int]:
    ids = frozenset(read_seeds(seeds, seeds.shape).ids.tolist())
    if are_trimap_levels(ids):
        raise InputError("The seeds hold a trimap's levels. Undo, and use 'From trimap' instead.")
    return ids


def _apart(part: Grid, other: Grid) -> int:
    return sum(abs(a[0] - b[0]) for a, b in zip(part.window, other.window, strict=True))
