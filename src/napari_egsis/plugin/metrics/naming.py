"""Name the result on screen for what it is. Only an untouched result gets a method's name."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.errors import InputError
from napari_egsis.evaluation.methods import METHODS, method_name
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.workflows.exports.contents import has_kept_outlines
from napari_egsis.workflows.request import Mode, Request
from napari_egsis.workflows.runner import StepRunner


class Name(NamedTuple):
    heading: str
    """The short name, for a row of the table."""
    full: str


def layer_name(name: str) -> Name:
    """The name of a result of which nothing is known but its layer."""
    return Name("Your layer", f"Layer '{name}'")


def result_name(annotation: Annotation, project: Snapshot, shown: Array) -> Name:
    """The name of an annotation's result. `shown` are the labels that its layer has."""
    result, settings = annotation.result, annotation.result.settings
    if has_kept_outlines(annotation):
        return Name("Your objects", "Your kept objects, with any open outline")
    if settings is None:
        name = "Painted by hand" if shown.any() else "Empty result"
        return Name(name, name)
    if result.partial:
        return Name("Unfinished result", "Unfinished result, whose run has not ended")
    own = replace(annotation, settings=settings)
    if _is_outdated(own, project):
        return Name("Outdated result", "Outdated result, made before the last change")
    full = _made_by(own)
    heading = full if full in METHODS else "Your settings"
    if own.uses_sam or own.uses_classifier:
        heading = "Result with SAM" if own.uses_sam else "Your classifier"
    if own.objects.accepted and not own.uses_classifier:
        heading, full = "Your result", f"{full}, without the kept objects"
    if not np.array_equal(shown, result.labels.read()):
        heading, full = "Edited by hand", f"{full}, edited by hand"
    return Name(heading, full)


def objects_name(annotation: Annotation) -> str:
    """The method that found an annotation's objects. It is empty if no run has found any."""
    own = annotation.searching
    if not (own.result.has_objects and own.result.settings):
        return ""
    made = _made_by(replace(own, settings=own.result.settings))
    return made + ", proofread by hand" * annotation.is_proofread


def _made_by(annotation: Annotation) -> str:
    if annotation.classifier and annotation.uses_classifier and not annotation.step.learns:
        return (
            "Trained network" if annotation.classifier.trained else "Pixel classifier from a file"
        )
    if annotation.uses_classifier and not annotation.step.learns:
        return annotation.step.title
    return method_name(annotation.settings, classifier=annotation.uses_classifier)


def _is_outdated(annotation: Annotation, project: Snapshot) -> bool:
    try:
        return StepRunner().answer(Request.of(annotation, project, Mode.CHECK)).outdated
    except InputError:  # The present marks cannot be used, so the result was made from others.
        return True
