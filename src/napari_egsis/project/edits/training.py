"""Edits for training a network: complete areas, and the choice between its models."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import DABBED_BEFORE_IMPORT, IMPORTED
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Changes, Snapshot
from napari_egsis.project.edits.objects import accept
from napari_egsis.project.edits.setup import with_job
from napari_egsis.project.marks import key_of, parts_of

TRAINED = "trained network"
"""The key of the job that applies a trained network."""


def completed(annotation: Annotation, area: Array) -> Annotation:
    """Declare the result right in an area, which is a mask.

    The objects that reach into it are accepted, and the rest of it is painted as background. Pixel
    classes are painted as they are.
    """
    objects, strokes = annotation.objects.labels.read(), annotation.strokes.read()
    if not (annotation.wants_objects or annotation.objects):
        if not (shown := annotation.labels())[area].all():
            raise InputError("This area has no result yet. Paint its classes first.")
        return replace(annotation, strokes=annotation.strokes.write(np.where(area, shown, strokes)))
    strokes[area & (objects == 0)] = BACKGROUND
    accepted = accept(annotation, np.setdiff1d(objects[area], [0]).tolist())
    return replace(accepted, strokes=annotation.strokes.write(strokes))


def done_parts(annotation: Annotation) -> list[Grid]:
    """The planes or volumes that the done mark covers. A shared model may have seen only some."""
    own, parts = annotation.searching, parts_of(annotation) * annotation.done
    if not (own.step.shared and own.result.solved) or len(parts) < 2:
        return parts
    return [part for part in parts if key_of(part) in own.result.solved]


def frozen(annotation: Annotation) -> Annotation:
    """An image that is done, with its objects accepted and closed to new predictions."""
    objects = annotation.objects
    if not annotation.done or (objects.imported and not objects.predicted):
        return annotation
    closed, dabs = objects.imported.read(), annotation.searching.seeds.read() > BACKGROUND
    for index in map(annotation.grid.index, done_parts(annotation)):
        closed[index] = np.where(dabs[index], DABBED_BEFORE_IMPORT, IMPORTED)
    objects = objects.accepting(objects.predicted.ids).changed(
        imported=objects.imported.write(closed)
    )
    return replace(annotation, objects=objects)


def with_network(annotation: Annotation, model: Model, earlier: Model | None) -> Annotation:
    """Choose the job that applies a trained `model`."""
    assert model.trained
    own = with_job(frozen(annotation) if model.trained.finds_objects else annotation, TRAINED)
    settings = replace(own.settings, method="refined", features="color", prior="none")
    objects = model.trained.finds_objects or (annotation.job == TRAINED and own.as_objects)
    return replace(
        own,
        classifier=model,
        earlier_classifier=earlier,
        settings=settings,
        as_objects=objects,
        result=replace(own.result, held_for=""),
    )


def going_back(project: Snapshot, annotation: Annotation) -> Changes:
    """Go to a set's model before the last training, or else to the classifier of its strokes."""
    own = annotation.searching
    if own.job != TRAINED:
        raise InputError("No network has been trained, so there is no earlier model.")
    if own.earlier_classifier:
        other = with_network(own, own.earlier_classifier, own.classifier)
    else:
        other = with_job(own, "classify")
    return following(project, other)


def following(project: Snapshot, lead: Annotation) -> Changes:
    """Give the setup of `lead` to the images of its set that use the trained network."""
    users = [one for one in project.in_set(lead.set_name) if one.searching.job == TRAINED]
    return {
        one.id: (frozen(one) if lead.wants_objects else one).with_setup_of(lead) for one in users
    }
