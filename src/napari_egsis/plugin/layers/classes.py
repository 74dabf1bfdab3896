"""The names and colors of classes, which a seeds layer keeps in its notes."""

from collections.abc import Iterable
from typing import Any, TypedDict

from napari.layers import Layer
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap

from napari_egsis.engine.evidence.seeds import BACKGROUND, OBJECT
from napari_egsis.evaluation.thumbnails import CLASS_COLORS
from napari_egsis.plugin.layers.notes import notes

_KEPT_COLORS = ("#00e5c0", "#ff5fd0", "#ff8c1a", "#9d7bff", "#5cff5c", "#ff5252", "#7fd4ff")


class Class(TypedDict):
    id: int
    name: str
    color: str


def usual_class(label: int) -> Class:
    if label == BACKGROUND:
        return Class(id=label, name="background", color=CLASS_COLORS[0])
    color = CLASS_COLORS[1 + (label - OBJECT) % (len(CLASS_COLORS) - 1)]
    return Class(id=label, name="object" if label == OBJECT else f"class {label}", color=color)


def classes_of(seeds: Layer | None, painted: Iterable[int] = ()) -> list[Class]:
    """The noted classes, and the usual ones for any other `painted` ids."""
    known = {entry["id"]: entry for entry in notes(seeds).get("classes", [])}
    return [known.get(i) or usual_class(i) for i in sorted({BACKGROUND, OBJECT, *known, *painted})]


def kept_colormap() -> CyclicLabelColormap:
    """Bright hues that are neither the background's nor the first object's."""
    return CyclicLabelColormap(colors=["transparent", *_KEPT_COLORS])


def colormap(classes: Iterable[Class], *, background: bool) -> DirectLabelColormap:
    """Ids without a class have a color too, so that any stroke shows at once."""
    colors: dict[Any, Any] = {
        c["id"]: c["color"] for c in (*map(usual_class, range(1, 64)), *classes)
    }
    hidden = [0] if background else [0, BACKGROUND]
    return DirectLabelColormap(
        color_dict=colors | dict.fromkeys(hidden, "transparent") | {None: "white"}
    )
