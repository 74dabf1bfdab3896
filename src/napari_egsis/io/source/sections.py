"""Treat an XZ or YZ section as a plane, by calling its rows Y and its columns X.

Only the names change. Each axis keeps its pixel size, and each pixel its place in the world.
"""

from dataclasses import replace

import numpy as np

from napari_egsis.io.source.geometry import SPACE, UNNAMED, Axis, Geometry
from napari_egsis.io.source.image import Source


def as_plane(image: Source) -> Source:
    """Rename the axes of an XZ or YZ section. Any other image stays as it is."""
    thin = [name for name in SPACE if image.length(name) == 1]
    if thin not in (["Y"], ["X"]) or not set(SPACE) <= set(image.names):
        return image
    section = thin[0] + SPACE.replace(thin[0], "")
    return replace(image, geometry=replace(_renamed(image.geometry, section), section=section))


def as_stored(image: Source) -> Source:
    """Undo `as_plane`, and restore the axis of length one if a layer has dropped it."""
    if not (section := image.geometry.section):
        return image
    if "Z" not in image.names:
        image = image.with_axes([i for i, name in enumerate(image.names) if name != UNNAMED])
        place, axes = image.names.index("X") + (section[0] == "X"), list(image.geometry.axes)
        axes.insert(place, Axis("Z"))
        index = (*[slice(None)] * place, None)
        image = image.mapped(lambda level: level[index], geometry=image.geometry.with_axes(axes))
    back = "".join(SPACE[section.index(name)] for name in SPACE)
    return replace(image, geometry=replace(_renamed(image.geometry, back), section=""))


def _renamed(geometry: Geometry, names: str) -> Geometry:
    """Rename the axes with these `names` to Z, Y and X. Origins stay with the world's axes."""
    turned = np.array(geometry.direction or np.eye(3))[:, [SPACE.index(name) for name in names]]
    direction = None if np.array_equal(turned, np.eye(3)) else tuple(map(tuple, turned.tolist()))
    axes = []
    for axis in geometry.axes:
        if axis.name in SPACE:
            world = geometry[name := SPACE[names.index(axis.name)]]
            axis = replace(axis, name=name, origin=world.in_unit(axis.unit).origin)
        axes.append(axis)
    return replace(geometry, axes=tuple(axes), direction=direction)
