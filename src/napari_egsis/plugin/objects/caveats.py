"""Why an annotation's objects may not be all that its strokes and settings would give."""

from collections.abc import Iterable, Sequence

from napari_egsis.plugin.workspace.course import Course
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import key_of, parts_of
from napari_egsis.project.objects.completeness import finding_checksums, finding_marks, shortfall

OUTDATED = "The objects are outdated: strokes or settings have changed since they were found."
UNFINISHED = "The run has not been through all frames or slices."
UNPARTED = "Only kept objects are listed, since 'Part into objects' is off."


def caveats(annotation: Annotation, teachers: Sequence[Annotation]) -> list[str]:
    """A sentence each. `teachers` are those of the project's classifier."""
    if annotation.imported and not annotation.is_marked:
        return []
    if annotation.job == "classify" and not annotation.parted:
        return [UNPARTED] * bool(teachers)
    said = OUTDATED * _is_outdated(annotation, teachers), shortfall(annotation)
    return list(filter(None, said)) or [UNFINISHED] * annotation.result.partial


def wants_a_run(said: Iterable[str]) -> bool:
    return bool(set(said) - {UNPARTED})


def warning(said: Sequence[str]) -> str:
    """The caveats of one image, with their remedy."""
    return " ".join([*said, *["Press Segment in the Segment dock."] * wants_a_run(said)])


def _is_outdated(annotation: Annotation, teachers: Sequence[Annotation]) -> bool:
    result = annotation.result
    if result.objects is None or not result.solved:
        return bool(result.objects)
    made = {key: marks for key, (marks, _) in result.solved.items()}
    if annotation.job == "classify":
        return set(made.values()) != {Course.of(teachers, annotation).checksum()}
    wanted = finding_checksums(finding_marks(annotation, parts_of(annotation)), annotation.settings)
    return not made.items() <= {key_of(part): own for part, own in wanted.items()}.items()
