"""Find the branches of an object that turn back, such as a ring's far side, which tracks miss.

A branch is added only if color alone identifies the object, and only up to the first neck.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of
from napari_egsis.engine.image.colors import blur
from napari_egsis.engine.image.masks import bounds, joined

_CROSS = ndimage.generate_binary_structure(2, 1)[None]
_MARGIN = 8
_MAX_COLOR_ERROR = 0.15
"""Color identifies an object if it gets at most this share of the object and its rim wrong."""
_NECK = 0.75
"""A part that is reached only through a neck of this share of its width is another object."""
_MAX_VOXELS = 2**23
"""The window grows no larger than this, which bounds the time and the memory."""


def add_branches(
    levels: Array,
    labels: Array,
    marked: Mapping[int, Array],
    spacing: Array,
    background: int,
    report: Callable[[], None],
) -> list[int]:
    """Add each class's branches to `labels`, and return the slices that have changed.

    `marked` has, for each marked slice, the labels that its marks decided.
    """
    settled, changed = np.zeros_like(labels), np.zeros(len(labels), bool)
    for index, plane in marked.items():
        settled[index] = plane
    for mark, area in enumerate(ndimage.find_objects(labels), 1):
        if area and mark != background:
            report()
            scene = levels, labels, settled, spacing
            window, added = _find_branches(*scene, window_of(area), mark, background)
            labels[window.slices][added] = mark
            changed[window.slices[0]] |= added.any(axis=(1, 2))
    return list(map(int, np.flatnonzero(changed)))


def _find_branches(
    levels: Array,
    labels: Array,
    settled: Array,
    spacing: Array,
    extent: Window,
    mark: int,
    background: int,
) -> tuple[Window, Array]:
    """Return a window and the voxels in it to add to the class `mark`, which lies in `extent`.

    Voxels that are `settled` for another class compete for the branches.
    """
    window = extent.grown(_MARGIN, labels.shape)
    if np.prod(window.shape) > _MAX_VOXELS:
        return extent, np.zeros(extent.shape, bool)
    own, colors = labels[window.slices] == mark, _colors(levels, window, spacing)
    rim = ndimage.maximum_filter(own, 9) & ~ndimage.maximum_filter(own, 3)
    rim &= labels[window.slices] == background
    if not rim.any():
        return window, rim
    color = np.median(colors[:, own], axis=1)[:, None, None, None]
    gaps = np.linalg.norm(colors - color, axis=0)
    limit = np.median(gaps[rim]) / 2
    if max(np.mean(gaps[own] >= limit), np.mean(gaps[rim] < limit)) > _MAX_COLOR_ERROR:
        return window, np.zeros_like(own)
    while True:
        free = labels[window.slices] == background
        alike = ndimage.binary_opening((gaps < limit) & free, _CROSS)
        beyond = joined(alike & ~own, ndimage.binary_dilation(own), corners=False)
        if not beyond.any():
            return window, beyond
        wider = window.grown(np.floor_divide(window.shape, 2), labels.shape)
        fits = bounds(own | beyond).moved(window.starts).grown(1, labels.shape)
        if fits.common(window) == fits or np.prod(wider.shape) > _MAX_VOXELS:
            break
        window, own = wider, labels[wider.slices] == mark
        gaps = np.linalg.norm(_colors(levels, window, spacing) - color, axis=0)
    distractors = ~np.isin(settled[window.slices], (0, mark))
    pieces, _ = ndimage.label(beyond)
    areas = ndimage.find_objects(pieces)
    for number in np.unique(pieces[beyond & (distractors | ~ndimage.maximum_filter(own, 5))]):
        piece = window_of(areas[number - 1])  # Pieces close to the object have no neck to check.
        near = piece.grown(max(min(piece.shape) // 2, _MARGIN), own.shape).slices
        branch = pieces[near] == number
        beyond[near][branch] = _before_necks(own[near], branch, distractors[near], spacing)[branch]
    return window, beyond


def _colors(levels: Array, window: Window, spacing: Array) -> Array:
    return blur(np.array(levels[(..., *window.slices)], np.float32, order="C"), 0.7 / spacing)


def _before_necks(own: Array, beyond: Array, distractors: Array, spacing: Array) -> Array:
    whole = ndimage.binary_closing(own | beyond) | own | beyond
    depth = ndimage.distance_transform_edt(whole, spacing).astype(np.float32)
    passage = reconstruction(depth * own, depth)
    others = whole & ~own & (distractors | (_NECK * (depth - 1) > passage))
    basins = watershed(-depth, own + 2 * others, mask=whole)
    return ndimage.binary_opening((basins == 1) & beyond, _CROSS)
