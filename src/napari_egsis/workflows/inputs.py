"""The other sets that an annotation's result depends on."""

from collections.abc import Sequence
from typing import Any

from napari_egsis.core.grid import Grid
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.options import ANY_CLASS
from napari_egsis.workflows.exports.contents import has_content
from napari_egsis.workflows.set_labels import SetLabels


def input_labels(annotation: Annotation, project: Snapshot) -> dict[str, SetLabels]:
    """The labels of each input by its set's name. For `inside`, only the chosen class counts."""
    inside, found = project.definitions.of(annotation.set_name).inside, {}
    for name in project.inputs(annotation):
        own = project.on_image(annotation, name)
        if not (own and has_result(own)):
            raise InputError(lacking(annotation.set_name, name))
        class_id = ANY_CLASS if annotation.step.keeps_ids else inside or ANY_CLASS
        found[name] = SetLabels.of(own, project, class_id)
    return found


def has_result(annotation: Annotation) -> bool:
    """Whether a set was made on an image, even if it has no objects there."""
    return has_content(annotation) or annotation.done or bool(annotation.searching.result.solved)


def lacking(name: str, source: str) -> str:
    return (
        f"The set '{name}' needs the set '{source}', which has no result on this image. Segment "
        "that first or, if it has no objects here, mark it as done."
    )


def checksums_with_inputs(
    annotation: Annotation, parts: Sequence[Grid], project: Snapshot
) -> dict[Grid, str]:
    """The checksums of an annotation's step, which also cover the sets that it reads."""
    checksums = annotation.step.checksums(annotation, parts, project)
    if not project.inputs(annotation):
        return checksums
    inputs = checksum_of(
        project.definitions.of(annotation.set_name).inside, *state_of_inputs(annotation, project)
    )
    return {part: checksum_of(own, inputs) for part, own in checksums.items()}


def state_of_inputs(annotation: Annotation, project: Snapshot) -> list[Any]:
    """Plain values that change when the labels of an input do, or the class that is sought in."""
    inside, state = project.definitions.of(annotation.set_name).inside, []
    for one in (project.on_image(annotation, name) for name in project.inputs(annotation)):
        stores = (
            [one.objects.labels, one.result.labels, one.searching.result.labels, one.edits]
            if one
            else []
        )
        rows = one.objects.rows if one and inside else {}
        state.append(
            ([x.checksum for x in stores], [n for n in rows if rows[n].class_id == inside])
        )
    return state
