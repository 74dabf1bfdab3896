"""The names and colors of classes."""

from collections.abc import Iterable
from dataclasses import dataclass

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.io.reports.pictures import CLASS_COLORS


@dataclass(frozen=True)
class Class:
    id: int
    name: str
    color: str


def usual_class(label: int) -> Class:
    if label == BACKGROUND:
        return Class(label, "background", CLASS_COLORS[0])
    color = CLASS_COLORS[1 + (label - OBJECT) % (len(CLASS_COLORS) - 1)]
    return Class(label, "object" if label == OBJECT else f"class {label}", color)


def completed(classes: Iterable[Class], painted: Iterable[int] = ()) -> tuple[Class, ...]:
    """In order of id, with the usual ones for background, object and any other `painted` ids."""
    known = {entry.id: entry for entry in classes}
    ids = sorted({BACKGROUND, OBJECT, *known, *painted})
    return tuple(known.get(label) or usual_class(label) for label in ids)
