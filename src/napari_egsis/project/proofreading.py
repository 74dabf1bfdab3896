"""The steps of proofreading. Each makes the objects that it touches kept ones, and no others."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation, Patch, Result
from napari_egsis.project.classes import completed
from napari_egsis.project.objects.found import classes_of, overlaps
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import seeds_of


def with_objects(annotation: Annotation, objects: Array, kind: int = OBJECT) -> Annotation:
    """With `objects` in place of `all_objects`. Pixels that lose their object are rejected.

    A new object has the class of the one that it came from, or else the class `kind`.
    """
    before = annotation.all_objects()
    changed = before != objects
    if not changed.any():
        return annotation
    was, now = before[changed], objects[changed]
    if now.min() < 0:
        raise InputError("An object's id cannot be negative.")
    touched = np.setdiff1d(np.union1d(was.astype(np.uint64), now.astype(np.uint64)), np.uint64(0))
    own = np.isin(objects, touched)
    kept = annotation.objects.read(room=int(touched[-1]))
    kept[changed], kept[own] = 0, objects[own]
    rejected = annotation.rejected.read(room=int(was.max()))
    rejected[changed] = np.where(now, 0, was)
    raster, known = Raster.of(kept), annotation.object_names()
    classes = completed(annotation.classes, [kind, *annotation.result.object_classes.values()])
    annotation = replace(annotation, classes=classes)
    usual = next(entry.name for entry in classes if entry.id == kind)
    sources, names = _majority(now, was), dict(annotation.object_classes)
    for number in raster.ids.intersection(touched.tolist()):
        names[number] = known.get(number) or known.get(sources.get(number, 0)) or usual
    heirs = {old: new for old, new in _majority(was, now).items() if old and old not in raster.ids}
    after = _passed_on(
        replace(annotation, objects=raster, rejected=Raster.of(rejected), object_classes=names),
        heirs,
    )
    return replace(after, result=_result(after, touched, objects, changed))


def without_objects(annotation: Annotation, ids: Collection[int]) -> Annotation:
    objects = annotation.all_objects()
    objects[np.isin(objects, list(ids))] = 0
    return with_objects(annotation, objects)


def repainted(
    before: Annotation, after: Annotation, brushed: Collection[tuple[int, ...]] = ()
) -> Annotation:
    """`after`, in which deleted objects that were just dabbed again may be found again.

    The brush went over the pixels `brushed`, which does not change an old dab. First dabs beside
    imported objects begin a search for more, unless they teach a classifier.
    """
    marks = [(one.strokes, one.points, one.edits) for one in (before, after)]
    if not (after.rejected or after.imported) or (marks[0] == marks[1] and not brushed):
        return after
    rejected, seeds, old = after.rejected.read(), seeds_of(after), seeds_of(before)
    dabs, again = seeds > BACKGROUND, seeds != old
    if after.job != "classify" and dabs.any() and not (old > BACKGROUND).any():
        after = replace(after, imported=())
    if points := after.points[len(before.points) :]:
        empty = after.strokes.cleared()
        again |= seeds_of(replace(after, strokes=empty, edits=empty, points=points)) > BACKGROUND
    for pixel in brushed:
        again[pixel] = True
    again &= dabs
    if rejected[again].any():
        pieces = label(rejected)
        rejected[np.isin(pieces, pieces[again])] = 0
    imported = tuple(_without_dabs(patch, after.window, again) for patch in after.imported)
    revived = replace(after, rejected=Raster.of(rejected), imported=imported)
    return after if revived == after else replace(revived, result=after.result.outdated())


def _without_dabs(patch: Patch, window: Window, dabs: Array) -> Patch:
    if not (patch.labels and (common := patch.window.common(window))):
        return patch
    labels = patch.labels.read()
    labels[common.within(patch.window)][dabs[common.within(window)]] = 0
    return Patch(patch.corner, Raster.of(labels))


def _majority(ours: Array, theirs: Array) -> dict[int, int]:
    """For each of our labels, theirs that covers most of it."""
    return {own: other for own, other, _ in reversed(overlaps(ours, theirs))}


def _passed_on(annotation: Annotation, heirs: Mapping[int, int]) -> Annotation:
    """What lies outside the window of objects that are gone goes to their heirs, or is rejected."""
    kept, rejected = [], list(annotation.rejected_elsewhere)
    for patch in annotation.objects_elsewhere:
        if gone := patch.labels.ids & heirs.keys():
            labels = patch.labels.read(room=max(heirs.values()))
            before = labels.copy()
            for number in gone:
                labels[before == number] = heirs[number]
            rejected.append(Patch(patch.corner, Raster.of(before * (labels == 0))))
            patch = Patch(patch.corner, Raster.of(labels))
        kept.append(patch)
    return replace(
        annotation,
        objects_elsewhere=_filled(kept),
        rejected_elsewhere=_filled(rejected),
        object_classes={n: name for n, name in annotation.object_classes.items() if n not in heirs},
    )


def _filled(patches: Iterable[Patch]) -> tuple[Patch, ...]:
    return tuple(patch for patch in patches if patch.labels)


def _result(annotation: Annotation, touched: Array, objects: Array, changed: Array) -> Result:
    """Without the `touched` objects, and with the classes of the `changed` pixels."""
    result = annotation.result
    if result.objects is None:
        return result
    found, gone = result.objects.read(), set(touched.tolist())
    found[np.isin(found, touched)] = 0
    classes = classes_of(annotation, objects[changed])
    labels = result.labels.read(room=int(classes.max()))
    labels[changed] = classes * (labels[changed] > 0)
    return replace(
        result,
        labels=Raster.of(labels),
        objects=Raster.of(found),
        object_classes={n: kind for n, kind in result.object_classes.items() if n not in gone},
    )
