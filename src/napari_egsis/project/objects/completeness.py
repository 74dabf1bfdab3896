"""Whether an annotation's runs have found objects wherever they should."""

from contextlib import suppress

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.io.source.geometry import Geometry
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.grid import Grid
from napari_egsis.project.marks import key_of, marks_of, parts_of


def finds_objects(annotation: Annotation) -> bool:
    """From its own dabs. A classifier knows nothing of boxes, and the thesis learns none."""
    boxed = annotation.shapes or annotation.strokes_mark_box
    return annotation.job == "find" and annotation.settings.method != "thesis" and not boxed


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
            marks = marks_of(annotation, parts)
            return [one for one in left if marks[one].solvable and BACKGROUND in marks[one].ids]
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
