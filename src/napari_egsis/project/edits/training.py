"""Edits for training a network: complete areas, and the choice between its models."""

from dataclasses import replace

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import DONE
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
    closed = objects.imported.read()
    for index in map(annotation.grid.index, done_parts(annotation)):
        closed[index] = np.where(closed[index], closed[index], DONE)
    objects = objects.accepting(objects.predicted.ids)
    return replace(annotation, objects=objects.changed(imported=objects.imported.write(closed)))


def with_done(annotation: Annotation, done: bool) -> Annotation:
    """Set or remove the done mark. Without it, a network may add objects again."""
    own, closed = replace(annotation, done=done), annotation.objects.imported
    if done or DONE not in closed.ids:
        return own
    return own.with_result(
        own.result.outdated(), own.objects.changed(imported=closed.without([DONE]))
    )


def with_network(annotation: Annotation, model: Model, earlier: Model | None) -> Annotation:
    """The annotation with the setup that applies a trained `model`, for others to follow."""
    assert model.trained
    own = with_job(annotation, TRAINED)
    settings = replace(own.settings, method="refined", features="color", prior="none")
    objects = model.trained.finds_objects or (annotation.job == TRAINED and own.as_objects)
    return replace(
        own, classifier=model, earlier_classifier=earlier, settings=settings, as_objects=objects
    )


def going_back(project: Snapshot, annotation: Annotation) -> Changes:
    """Go to a set's model before the last training, or else to the classifier of its strokes.

    From either of those, this comes forward again.
    """
    own = annotation.searching
    if not (own.classifier and own.classifier.trained):
        raise InputError("No network has been trained, so there is no earlier model.")
    if own.job != TRAINED:
        other = with_network(own, own.classifier, own.earlier_classifier)
    elif own.earlier_classifier:
        other = with_network(own, own.earlier_classifier, own.classifier)
    else:
        other = with_job(own, "classify")
    return following(project, other)


def following(project: Snapshot, lead: Annotation) -> Changes:
    """Give all the images of a set the method and the model of `lead`, to be used at once."""
    changes = {}
    for one in project.in_set(lead.set_name):
        own = with_job(frozen(one) if lead.wants_objects else one, lead.job).with_setup_of(lead)
        changes[one.id] = own.with_result(replace(own.result, held_for=""))
    return changes
