"""Refine the outlines that the seeded engine has found on a marked slice."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import window_of
from napari_egsis.engine.image.masks import joined
from napari_egsis.engine.propagation.object_model import ObjectModel
from napari_egsis.engine.propagation.sections import Section


def refined(levels: Array, index: int, labels: Array, marks: Array, background: int) -> Array:
    """Let the network redraw each object. It knows shapes, which the seeded engine does not."""
    out, best = np.full_like(labels, background), np.zeros(labels.shape, np.float32)
    pieces = label(labels * (labels != background))
    for number, area in enumerate(ndimage.find_objects(pieces), 1):
        mask = pieces[area] == number
        mark, start = labels[area][mask][0], Section.of(mask, window_of(area), labels.shape)
        section = _redrawn(
            ObjectModel(levels, index, start), index, start, labels != background, marks, mark
        )
        near = section.window.slices
        won = joined(section.odds > best[near], pieces[near] == number)
        out[near][won], best[near][won] = mark, section.odds[won]
    return np.where(marks > 0, marks, out)


def _redrawn(
    model: ObjectModel, index: int, start: Section, objects: Array, marks: Array, mark: int
) -> Section:
    """The object's new section. A plain object keeps its own, which is exact to the pixel."""
    if model.is_plain:
        return start
    window = model.around(start.window.scaled(1 / model.width))
    native = model.native(window)
    own, marks = start.on(native) > 0, marks[native.slices]
    signs = model.coarse_marks(np.where(marks == mark, own, -1 * (marks > 0)))
    masks = model.coarse(own), model.coarse(objects[native.slices] & ~own)
    return model.section(index, window, model.redrawn(index, window, *masks, signs)) or start
