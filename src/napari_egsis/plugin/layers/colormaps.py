"""The colors of classes and of kept objects."""

from collections.abc import Iterable
from typing import Any

from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap

from napari_egsis.engine.evidence.seeds import BACKGROUND
from napari_egsis.project.classes import Class, usual_class

_KEPT_COLORS = ("#00e5c0", "#ff5fd0", "#ff8c1a", "#9d7bff", "#5cff5c", "#ff5252", "#7fd4ff")


def kept_colormap() -> CyclicLabelColormap:
    """Bright hues that are neither the background's nor the first object's."""
    return CyclicLabelColormap(colors=["transparent", *_KEPT_COLORS])


def colormap(classes: Iterable[Class], *, background: bool) -> DirectLabelColormap:
    """Ids without a class have a color too, so that any stroke shows at once."""
    colors: dict[Any, Any] = {c.id: c.color for c in (*map(usual_class, range(1, 64)), *classes)}
    hidden = [0] if background else [0, BACKGROUND]
    return DirectLabelColormap(
        color_dict=colors | dict.fromkeys(hidden, "transparent") | {None: "white"}
    )
