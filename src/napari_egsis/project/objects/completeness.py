"""Whether an annotation's runs have found objects wherever they should."""

from contextlib import suppress
from dataclasses import replace

from napari_egsis.core.grid import Grid
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.marks import Marks, key_of, marks_of, parts_of
from napari_egsis.project.raster import Raster
from napari_egsis.project.teaching import seeds_of
from napari_egsis.settings import Settings


def finds_objects(annotation: Annotation) -> bool:
    """From its own dabs. A classifier knows nothing of boxes, and the thesis learns none."""
    boxed = annotation.shapes or annotation.strokes_mark_box
    return annotation.job == "find" and annotation.settings.method != "thesis" and not boxed


def finding_marks(annotation: Annotation, parts: list[Grid]) -> dict[Grid, Marks]:
    """Hand edits count as strokes."""
    if annotation.edits:
        annotation = replace(annotation, strokes=Raster.of(seeds_of(annotation)), points=())
    return marks_of(annotation, parts)


def finding_checksums(marks: dict[Grid, Marks], settings: Settings) -> dict[Grid, str]:
    """Of the parts with enough strokes. Proofreading needs no new run, so it does not count."""
    return {
        part: replace(own, kept=None).checksum(settings)
        for part, own in marks.items()
        if own.solvable and BACKGROUND in own.ids
    }


def shortfall(annotation: Annotation) -> str:
    """Empty if every plane or volume that should have found objects has a result."""
    if not annotation.parted or annotation.imported:
        return ""
    result, parts = annotation.result, parts_of(annotation)
    done = set() if result.objects is None else result.solved.keys()
    left = [part for part in parts if key_of(part) not in done]
    if left and annotation.job == "find":
        left = _taught(annotation, parts, left)
    if not left:
        return ""
    count, noun = len(done), _noun(annotation, parts[0])
    if not count:
        return "This image is not segmented yet."
    return f"Only {count} of {count + len(left)} {noun} {'is' if count == 1 else 'are'} segmented."


def _taught(annotation: Annotation, parts: list[Grid], left: list[Grid]) -> list[Grid]:
    """Those that are `left` and have enough strokes, of their own or borrowed."""
    if finds_objects(annotation) and annotation.is_marked:
        with suppress(InputError):
            taught = finding_checksums(finding_marks(annotation, parts), annotation.settings)
            return [part for part in left if part in taught]
    return []


def _noun(annotation: Annotation, part: Grid) -> str:
    image = annotation.image
    noted = image.notes.get("geometry")
    names = Geometry.from_plain(noted).names if noted else image.options.get("axis_labels", ())
    if len(annotation.grid.space) - len(part.space) == 1 and any(
        name.lower() in ("t", "time") and a in annotation.grid.space and a not in part.space
        for a, name in enumerate(names)
    ):
        return "frames"
    return "planes" if len(part.space) == 2 else "volumes"
