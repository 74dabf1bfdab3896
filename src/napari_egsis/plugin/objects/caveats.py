"""Why an annotation's objects may not be all that its strokes and settings would give."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.plugin.layers.calibration import geometry_from
from napari_egsis.plugin.layers.notes import KEY
from napari_egsis.project import teaching
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import key_of, marks_of, parts_of
from napari_egsis.project.objects.completeness import shortfall
from napari_egsis.project.raster import Raster
from napari_egsis.settings import Settings

OUTDATED = "The objects are outdated: strokes or settings have changed since they were found."
UNPARTED = "Only kept objects are listed, since 'Part into objects' is off."


def caveats(annotation: Annotation, teachers: Sequence[Annotation]) -> list[str]:
    """A sentence each. `teachers` are those of the project's classifier."""
    if annotation.imported and not annotation.is_marked:
        return []
    if annotation.job == "classify" and not annotation.parted:
        return [UNPARTED] * bool(teachers)
    said = OUTDATED * _is_outdated(annotation, teachers), shortfall(annotation)
    return list(filter(None, said))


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
        return set(made.values()) != {_course(annotation, teachers)}
    return not made.items() <= _wanted(annotation).items()


def _wanted(annotation: Annotation) -> dict[str, str]:
    """The checksums that finding look-alikes would now record."""
    seeded = replace(annotation, strokes=Raster.of(teaching.seeds_of(annotation)), points=())
    return {
        key_of(part): replace(marks, kept=None).checksum(annotation.settings)
        for part, marks in marks_of(seeded, parts_of(annotation)).items()
        if marks.solvable and BACKGROUND in marks.ids
    }


def _course(annotation: Annotation, teachers: Sequence[Annotation]) -> str:
    """The checksum that the classifier would now record, which is `Course.checksum`."""
    chosen = sorted(asdict(annotation.settings).items() - asdict(Settings()).items())
    course = list(map(_lesson, teachers)), [*chosen, ("parted", True)]
    return hashlib.sha256(ascii(course).encode()).hexdigest()[:16]


def _lesson(annotation: Annotation) -> tuple[object, ...]:
    image, channel_axis, stack = annotation.image, annotation.grid.channel_axis, annotation.stack
    options = image.options | {"metadata": {KEY: image.notes}}
    geometry = geometry_from(options, image.shapes[0], channel_axis)
    free = image.whole(0, channel_axis).space
    if stack.endswith("plane") or len(free) == 2:
        free = free[-2:]
    elif len(free) > 3 or stack != "volume":
        free = [a for a in free if geometry.axes[a].name != "T"][-3:]
    return teaching.checksum(annotation), free, geometry.spacing, len(annotation.images)
