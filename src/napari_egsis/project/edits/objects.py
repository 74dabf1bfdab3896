"""Proofreading. Each edit accepts the objects that it touches, and changes no other."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import DABBED_BEFORE_IMPORT, IMPORTED, ObjectSet, Row, Status
from napari_egsis.engine.instances.proofreading import corrections
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.edits.predictions import overlaps
from napari_egsis.project.edits.tracks import with_whole_divisions
from napari_egsis.project.marks import parts_of


def with_objects(annotation: Annotation, labels: Array, class_id: int = OBJECT) -> Annotation:
    """Replace the objects in the window by `labels`. Pixels that lose their object are rejected.

    A new object has the class of the object that it came from, or else `class_id`.
    """
    objects, before = annotation.objects, annotation.objects.labels.read()
    changed = before != labels
    if not changed.any():
        return annotation
    was, now = before[changed], labels[changed]
    if now.min() < 0:
        raise InputError("An object's id cannot be negative.")
    rejected = objects.rejected.read(room=int(was.max()))
    rejected[changed] = np.where(now, 0, was)
    rows, sources = {}, _majority(now, was)
    for number in {*np.unique(was).tolist(), *np.unique(now).tolist()} - {0}:
        row = objects.rows.get(number if number in objects.labels.ids else sources[number])
        rows[number] = (row or Row(class_id))._replace(status=Status.ACCEPTED)
        if number not in objects.labels.ids:  # A piece is no example, and no daughter.
            rows[number] = rows[number]._replace(is_example=False, predecessor=0)
    after = objects.changed(
        rows, labels=objects.labels.write(labels), rejected=objects.rejected.write(rejected)
    )
    inside, heirs = after.labels.cropped().ids, _majority(was, now)
    for old, heir in heirs.items():
        if old in after.labels.ids and old not in inside:  # The rest lies outside the window.
            after = _relabelled(after, {old}, heir)
    heirs = {number: number for number in sources} | heirs
    return with_object_set(annotation, with_whole_divisions(annotation, after, heirs))


def accept(annotation: Annotation, ids: Collection[int]) -> Annotation:
    objects = annotation.objects.accepting(_known(annotation, ids))
    return replace(annotation, objects=objects)


def delete(annotation: Annotation, ids: Collection[int]) -> Annotation:
    """Delete objects in all their frames. A daughter that is left alone continues her mother."""
    after = _relabelled(annotation.objects, _known(annotation, ids), 0)
    return with_object_set(
        annotation, with_whole_divisions(annotation, after, dict.fromkeys(ids, 0))
    )


def merge(annotation: Annotation, ids: Collection[int]) -> Annotation:
    """Join objects in all their frames, and close thin gaps. The largest keeps its id and class."""
    if len(ids := _known(annotation, ids)) < 2:
        raise InputError("Merging needs at least two objects.")
    if annotation.step.keeps_ids:
        raise InputError("Each of these objects comes from one parent. Merge the parents instead.")
    labels = annotation.objects.labels.read()
    heir = max(sorted(ids), key=lambda number: np.count_nonzero(labels == number))
    for part in parts_of(annotation):
        index = annotation.grid.index(part)
        own = labels[index].reshape(-1, *part.space_shape[-2:])
        pixels = [np.argwhere(own == number)[:1] for number in ids]
        if len(places := np.concatenate(pixels)) > 1:
            change = corrections.merge(own, places.T)
            own[change.window.slices] = change.labels
        labels[index] = np.where(np.isin(own, list(ids)), heir, own).reshape(part.shape)
    return with_objects(annotation, labels)


def set_class(annotation: Annotation, ids: Collection[int], class_id: int) -> Annotation:
    ids = _known(annotation, ids)
    objects = annotation.objects.accepting(ids, class_id=class_id, is_example=True)
    return with_object_set(annotation, objects)


def without_proofreading(annotation: Annotation) -> Annotation:
    """Drop all objects and corrections in the window, so that the next run finds them afresh."""
    old, aside = annotation.objects, annotation.set_aside
    stores = {n: getattr(old, n).cleared_in_window() for n in ("labels", "rejected", "imported")}
    objects = old.changed(former=old.former.cleared(), pins=(), **stores)
    if annotation.result.has_objects:
        annotation = replace(annotation.without_result(), edits=annotation.edits)
    return replace(annotation, objects=objects, set_aside=aside and aside.without_result())


def repainted(
    before: Annotation, after: Annotation, brushed: Collection[tuple[int, ...]] = ()
) -> Annotation:
    """`after`, in which a deleted object that was just dabbed again may be found again.

    `brushed` are the pixels under the brush, since painting over an old dab changes no stroke.
    The first dabs beside imported objects start a search for more, unless the job is shared.
    """
    objects = after.objects
    marks = [(one.strokes, one.points, one.edits) for one in (before, after)]
    if not (objects.rejected or objects.imported) or (marks[0] == marks[1] and not brushed):
        return after
    seeds, old = after.seeds.read(), before.seeds.read()
    dabs, again = seeds > BACKGROUND, seeds != old
    if points := after.points[len(before.points) :]:
        empty = after.strokes.cleared()
        again |= replace(after, strokes=empty, edits=empty, points=points).seeds.read() > BACKGROUND
    for pixel in brushed:
        again[pixel] = True
    again &= dabs
    rejected, imported = objects.rejected.read(), objects.imported.read()
    if rejected[again].any():
        pieces = label(rejected)
        rejected[np.isin(pieces, pieces[again])] = 0
    imported[again & (imported == DABBED_BEFORE_IMPORT)] = IMPORTED
    searching = before.searching.seeds.read() if after.set_aside else old
    if not after.step.shared and dabs.any() and not (searching > BACKGROUND).any():
        imported[...] = 0
    revived = objects.changed(
        rejected=objects.rejected.write(rejected), imported=objects.imported.write(imported)
    )
    same = revived.corrections == objects.corrections
    return after if same else after.with_result(after.result.outdated(), revived)


def _known(annotation: Annotation, ids: Collection[int]) -> set[int]:
    if unknown := set(ids) - annotation.objects.labels.ids:
        raise InputError(f"'{annotation.image.name}' has no object {min(unknown)}.")
    return set(map(int, ids))


def _majority(ours: Array, theirs: Array) -> dict[int, int]:
    """For each label in `ours`, the label in `theirs` that covers most of it."""
    return {own: other for own, other, _ in reversed(overlaps(ours, theirs))}


def _relabelled(objects: ObjectSet, ids: set[int], heir: int) -> ObjectSet:
    """Give all pixels of some objects to `heir`, or reject them if that is 0."""
    gone, rejected = objects.labels.without(objects.labels.ids - ids), objects.rejected
    for window in () if heir else gone.blocks():
        pixels = gone.read(window)
        rejected = rejected.write(np.where(pixels, pixels, rejected.read(window)), window)
    old = np.array(list(ids), np.uint64)
    labels = objects.labels.relabelled(
        ids, lambda own: np.where(np.isin(own, old), np.uint64(heir), own)
    )
    return objects.changed(labels=labels, rejected=rejected)


def with_object_set(annotation: Annotation, objects: ObjectSet) -> Annotation:
    """Take corrected objects, and give the pixels of the result their objects' classes."""
    result, old = annotation.result, annotation.objects
    if result.has_objects:
        before, after = old.labels.read(), objects.labels.read()
        rows = objects.corrections[1].items()
        reclassed = [n for n, row in rows if old.rows.get(n, row).class_id != row.class_id]
        changed = (before != after) | np.isin(after, np.array(reclassed, after.dtype))
        classes = objects.classes_of(after[changed], BACKGROUND)
        labels = result.labels.read(room=int(classes.max(initial=0)))
        labels[changed] = classes * (labels[changed] > 0)
        result = replace(result, labels=result.labels.write(labels))
    return annotation.with_result(result, objects)
