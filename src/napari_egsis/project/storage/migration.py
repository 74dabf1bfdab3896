"""Open a project of version 2, in which each image had its own classes and one set of objects."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.labels import Chunk
from napari_egsis.core.objects import IMPORTED, Status
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of
from napari_egsis.io.documents import Content
from napari_egsis.io.settings_file import settings_from
from napari_egsis.project.annotation import FIRST_SET, Annotation
from napari_egsis.project.classes import Class, completed, merged, usual_class
from napari_egsis.project.document import Definitions, Snapshot
from napari_egsis.project.edits.classes import class_ids, with_class_ids
from napari_egsis.project.edits.setup import job_for
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import (
    changed_settings,
    checksums,
    key_of,
    marks_of,
    parts_of,
    usual_axes,
)

Read = Callable[[str], Array]


class Upgrade:
    """`content` has the entries of version 3. What needs the arrays is left to `finish`."""

    def __init__(self, old: Content) -> None:
        self._old = old.get("annotations", [])
        self._classes = [_classes(entry) for entry in self._old]
        entries = list(map(_entry, self._old, self._classes))
        self.content = old | {"annotations": entries, "classes": [], "sets": [FIRST_SET]}

    def finish(self, project: Snapshot, read: Read) -> Snapshot:
        """Join the images' classes by name. A result that was up to date stays so."""
        pairs = list(zip(project.annotations, self._old, strict=True))
        trained = _training_checksum(pairs, read)
        current = [_current_parts(one, entry, trained) for one, entry in pairs]
        classes, used, annotations = self._classes[0], set[int](), []
        for annotation, own in zip(project.annotations, self._classes, strict=True):
            ids = class_ids(annotation)
            named = [
                one for one in completed(own, ids) if one.id in ids or one != usual_class(one.id)
            ]
            classes, moves = merged(classes, named, used)
            annotations.append(with_class_ids(annotation, moves) if moves else annotation)
            used |= {moves.get(label, label) for label in ids}
            if project.folder and annotation.image.pixels.file:
                annotation.image.only_trains = not project.folder.input_of(annotation.image)
        project = replace(project, annotations=tuple(annotations), definitions=Definitions(classes))
        stamped = (_stamped(*pair, project) for pair in zip(annotations, current, strict=True))
        return replace(project, annotations=tuple(stamped))


def _classes(old: Content) -> tuple[Class, ...]:
    """The listed classes, and one for each further name that a kept object had."""
    listed = (Class(**entry) for entry in old.get("classes", []))
    classes = completed(listed, (old.get("found_classes") or {}).values())
    for name in dict.fromkeys(old.get("object_classes", {}).values()):
        if name and all(entry.name != name for entry in classes[1:]):
            usual = name.removeprefix("class ")
            free = usual.isdecimal() and all(entry.id != int(usual) for entry in classes)
            label = int(usual) if free and int(usual) else classes[-1].id + 1
            classes = completed([*classes, replace(usual_class(label), name=name)])
    return classes


def _entry(old: Content, classes: tuple[Class, ...]) -> Content:
    def pieces(*names: str, elsewhere: str = "") -> list[Content]:
        return [*old.get(elsewhere, ()), *({"array": old[n]} for n in names if old.get(n))]

    by_name = {entry.name: entry.id for entry in classes[1:]}
    kept, found = old.get("object_classes", {}), old.get("found_classes")
    rows = [(n, by_name.get(name, OBJECT), Status.ACCEPTED, 0, 0) for n, name in kept.items()]
    rows += [(n, class_id, Status.PREDICTED, 0, 0) for n, class_id in (found or {}).items()]
    return old | {
        "job": old.get("job") or job_for(settings_from(old["settings"]), len(classes)),
        "strokes": pieces("strokes", elsewhere="elsewhere"),
        "has_objects": found is not None,
        "objects": {
            "labels": pieces("found", "objects", elsewhere="objects_elsewhere"),
            "rejected": pieces("rejected", elsewhere="rejected_elsewhere"),
            "former": pieces("former"),
            "imported": [piece | {"offset": IMPORTED} for piece in old.get("imported", ())],
            "rows": rows,
        },
    }


def _current_parts(annotation: Annotation, old: Content, trained: str) -> dict[Grid, str]:
    """The parts that were up to date in version 2, each with the checksum of its pixels."""
    with suppress(InputError):  # Seeds that cannot be used still open.
        parts, solved = parts_of(annotation), annotation.result.solved
        if old.get("solved") is None:  # Version 1 had no checksums.
            labels = annotation.result.labels.read()
            return {part: "" for part in parts if labels[annotation.grid.index(part)].any()}
        known = {trained} if annotation.job == "classify" else _checksums(annotation, parts)
        stamps = {part: solved.get(key_of(part), ("", "")) for part in parts}
        return {part: pixels for part, (marks, pixels) in stamps.items() if marks in known}
    return {}


def _checksums(annotation: Annotation, parts: list[Grid]) -> set[str]:
    """Version 2's checksums of an outline, and of objects found from own or borrowed dabs."""
    known = set(checksums(annotation, marks_of(annotation, parts)).values())
    if annotation.result.has_objects:
        dabs = marks_of(replace(annotation, strokes=annotation.seeds, points=()), parts).values()
        painted = [replace(one, kept=None) for one in dabs if one.ids]
        for own, lent in ((a, b) for a in painted for b in painted if a is b or not a.solvable):
            seeds = np.where(own.seeds > 0, own.seeds, lent.seeds)
            known.add(replace(own, seeds=seeds).checksum(annotation.settings))
    return known


def _training_checksum(pairs: list[tuple[Annotation, Content]], read: Read) -> str:
    """Version 2's checksum of all that trained the classifier."""
    images: list[Any] = []
    for one, old in pairs:
        if one.job == "classify" and (one.is_marked or one.edits):
            points = json.dumps([asdict(point) for point in one.points])
            digest, last = hashlib.sha256(points.encode()), one
            own = [read(old["strokes"])] if old.get("strokes") else []
            pieces = [(one.grid.corner, labels) for labels in (*own, one.edits.read())]
            pieces += [(tuple(p["corner"]), read(p["array"])) for p in old.get("elsewhere", ())]
            for corner, labels in pieces:
                if chunk := Chunk.of(labels):
                    digest.update(repr((corner, labels.shape)).encode() + chunk.packed)
            spacing = LazyImage.of(one).geometry.spacing
            images.append((digest.hexdigest()[:16], usual_axes(one), spacing, len(one.images)))
    if not images:
        return "none"
    chosen = [*changed_settings(last.settings).items(), *[("parted", True)] * last.as_objects]
    return checksum_of(images, chosen)


def _stamped(annotation: Annotation, current: dict[Grid, str], project: Snapshot) -> Annotation:
    if not current:
        return annotation
    wanted = annotation.step.checksums(annotation, parts_of(annotation), project)
    stamps = {key_of(p): (wanted[p], pixels) for p, pixels in current.items() if p in wanted}
    solved = {**annotation.result.solved, **stamps}
    return annotation.with_result(replace(annotation.result, solved=solved))
