"""Apply a change of the project's classes to an annotation."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.labels import LabelStore
from napari_egsis.core.objects import Status
from napari_egsis.engine.seeds import OBJECT
from napari_egsis.project.annotation import Annotation


def class_ids(annotation: Annotation) -> set[int]:
    """The classes that the annotation has marks or objects of."""
    marks = {mark.label for mark in (*annotation.points, *annotation.shapes)}  # type: ignore[attr-defined]
    marks |= annotation.strokes.ids | {label - 1 for label in annotation.edits.ids}
    aside = class_ids(annotation.set_aside) if annotation.set_aside else set()
    objects = {row.class_id for row in annotation.objects.rows.values()}
    return {label for label in marks | aside | objects if label > 0}


def without_class(annotation: Annotation, label: int) -> Annotation:
    """Drop a class's marks and objects. Later runs may use their places again."""
    if label not in class_ids(annotation):
        return annotation
    objects, aside = annotation.objects, annotation.set_aside
    gone = [number for number, row in objects.rows.items() if row.class_id == label]
    accepted = set(gone).intersection(objects.ids(Status.ACCEPTED))
    objects = objects.changed(
        {number: objects.rows[number]._replace(class_id=OBJECT) for number in gone},
        labels=objects.labels.without(gone),
    )
    return replace(
        annotation,
        strokes=annotation.strokes.without([label]),
        edits=annotation.edits.without([label + 1]),
        points=tuple(point for point in annotation.points if point.label != label),
        shapes=tuple(shape for shape in annotation.shapes if shape.label != label),
        objects=objects if objects.accepted else objects.changed(imported=objects.labels.cleared()),
        result=annotation.result.outdated() if accepted else annotation.result,
        set_aside=aside and without_class(aside, label),
    )


def with_class_ids(annotation: Annotation, new: Mapping[int, int]) -> Annotation:
    """Give the marks, the result and the objects of some classes `new` class ids."""

    def changed(store: LabelStore, offset: int = 0) -> LabelStore:
        def change(labels: Array) -> Array:
            wide = labels.astype(np.int64)
            for old, label in new.items():
                wide[labels == old + offset] = label + offset
            return wide

        return store.relabelled({old + offset for old in new}, change)

    rows = {
        number: row._replace(class_id=new.get(row.class_id, row.class_id))
        for number, row in annotation.objects.rows.items()
    }
    return replace(
        annotation,
        strokes=changed(annotation.strokes),
        edits=changed(annotation.edits, 1),
        points=tuple(replace(p, label=new.get(p.label, p.label)) for p in annotation.points),
        shapes=tuple(replace(s, label=new.get(s.label, s.label)) for s in annotation.shapes),
        objects=annotation.objects.changed(rows),
        result=replace(annotation.result, labels=changed(annotation.result.labels)),
    )
