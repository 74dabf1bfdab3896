"""The colors of classes and of kept objects."""

from collections import Counter
from collections.abc import Iterable, Mapping
from colorsys import hsv_to_rgb
from typing import Any

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap

from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.project.classes import Class, completed, usual_class

_KEPT_COLORS = ("#00e5c0", "#ff5fd0", "#ff8c1a", "#9d7bff", "#5cff5c", "#ff5252", "#7fd4ff")
"""Bright hues that are neither the background's nor the first object's."""
_MORE_COLORS, _GOLDEN = 54, 0.381966
_LONGEST_CYCLE = 65_000
"""napari shows a cycle of colors exactly only if it has fewer than 2**16."""


def kept_colormap() -> CyclicLabelColormap:
    """A colormap with enough colors that two touching objects rarely share one."""
    more = (hsv_to_rgb(n * _GOLDEN % 1, (0.9, 0.55)[n % 2], 1) for n in range(_MORE_COLORS))
    return CyclicLabelColormap(colors=["transparent", *_KEPT_COLORS, *map(hex_of, more)])


def family_colormap(founders: Mapping[int, int]) -> CyclicLabelColormap | DirectLabelColormap:
    """The colors of `kept_colormap`, in which each track has that of its family's founder.

    A cycle with a color for each id is much quicker for napari to take than a dictionary.
    """
    usual, last = kept_colormap().colors, max(founders)
    colors = usual[[(first - 1) % (len(usual) - 1) + 1 for first in founders.values()]]
    if last > _LONGEST_CYCLE:
        own: dict[Any, Any] = dict(zip(founders, colors, strict=True))
        return DirectLabelColormap(color_dict=own | {0: "transparent", None: "white"})
    cycle = np.resize(usual[1:], (last + 1, 4))
    cycle[np.array(list(founders)) - 1] = colors
    return CyclicLabelColormap(colors=np.vstack([usual[:1], cycle]))


def by_class_colormap(
    class_ids: Mapping[int, int], classes: Iterable[Class]
) -> DirectLabelColormap:
    """Each object's class color. The commonest is the default, since each entry takes time."""
    counts = Counter(class_ids.values())
    colors = {entry.id: entry.color for entry in completed(classes, counts)}
    usual = max(counts, key=counts.__getitem__, default=OBJECT)
    others: dict[Any, Any] = {n: colors[own] for n, own in class_ids.items() if own != usual}
    return DirectLabelColormap(color_dict=others | {0: "transparent", None: colors[usual]})


def colormap(classes: Iterable[Class], *, background: bool) -> DirectLabelColormap:
    """Ids without a class have a color too, so that any stroke shows at once."""
    colors: dict[Any, Any] = {c.id: c.color for c in (*map(usual_class, range(1, 64)), *classes)}
    hidden = [0] if background else [0, BACKGROUND]
    return DirectLabelColormap(
        color_dict=colors | dict.fromkeys(hidden, "transparent") | {None: "white"}
    )


def hex_of(color: Iterable[float]) -> str:
    return "#" + bytes(round(255 * share) for share in color).hex()
