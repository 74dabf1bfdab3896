"""What tables and exports take from an annotation: its objects, or else its regions."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import usual_class
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.keeping import keep


def awaits_keep(annotation: Annotation) -> bool:
    """Whether the annotation has marks whose outline becomes an object only with Keep."""
    return annotation.step.can_keep and annotation.is_marked and not annotation.uses_classifier


def has_outline(annotation: Annotation) -> bool:
    """Whether the result shows an outline that the user has not kept yet."""
    unkept = annotation.step.can_keep and not annotation.result.has_objects
    return unkept and max(shown_classes(annotation), default=0) > BACKGROUND


def as_kept(annotation: Annotation) -> Annotation:
    """The annotation as Keep would leave it, if it has an outline."""
    if has_outline(annotation):
        with suppress(InputError):  # Nothing of the outline is left to keep.
            return keep(annotation)[0]
    return annotation


def labels_with_kept(annotation: Annotation) -> Array:
    """The class of each pixel as the window shows it: the result, and any outlines kept before."""
    labels, objects = annotation.labels(), annotation.objects
    if not has_kept_outlines(annotation):
        return labels
    shown = np.maximum(labels, BACKGROUND)
    kept = objects.classes_of(objects.labels.read(), 0)
    shown = np.where(kept, kept, shown)
    return shown.astype(np.min_scalar_type(int(shown.max())))


def has_kept_outlines(annotation: Annotation) -> bool:
    """Whether the annotation has objects that its result does not show."""
    in_result = annotation.result.has_objects
    return annotation.step.can_keep and bool(annotation.objects) and not in_result


def has_objects(annotation: Annotation) -> bool:
    return bool(annotation.objects) or has_outline(annotation)


def has_regions(annotation: Annotation) -> bool:
    """Whether the pixel classes are measured. Unless a shared model gives them, objects win."""
    own = annotation.searching
    if own.step.shared:
        return not own.wants_objects and bool(own.result.labels)
    return shows_regions(annotation) and not (own.objects or own.result.has_objects)


def shows_regions(annotation: Annotation) -> bool:
    """Whether the present result is of pixel classes that Keep cannot turn into objects."""
    step = annotation.step
    return not (step.can_keep or annotation.wants_objects) and bool(annotation.result.labels)


def has_content(annotation: Annotation) -> bool:
    return has_objects(annotation) or has_regions(annotation)


def source_of_regions(annotation: Annotation) -> Annotation:
    """The annotation in the job whose result has the regions."""
    return annotation.searching if annotation.searching.step.shared else annotation


def region_names(annotation: Annotation, project: Snapshot) -> dict[int, str]:
    """The name of each class that the annotation's regions can have, by its id."""
    own = source_of_regions(annotation)
    ids = shown_classes(own) | own.seeds.ids | own.step.painted_ids(own, project)
    names = project.class_names(ids)
    return without_background({label: names[label] for label in sorted(ids)})


def without_background(names: Mapping[int, str]) -> dict[int, str]:
    """The background is no region, unless the user has given it a name such as "stroma"."""
    unnamed = BACKGROUND, usual_class(BACKGROUND).name
    return {label: name for label, name in names.items() if (label, name) != unnamed}


def shown_classes(annotation: Annotation) -> frozenset[int]:
    return annotation.result.labels.ids | {edit - 1 for edit in annotation.edits.ids if edit > 1}
