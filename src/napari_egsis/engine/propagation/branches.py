"""The parts of an object that turn back, as the far side of a ring does, where no track goes.

They are taken only where color alone tells the object, and only as far as no neck is passed.
"""

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, window_of
from napari_egsis.engine.image.colors import blur

_CROSS = ndimage.generate_binary_structure(2, 1)[None]
_MARGIN = 8
_MISFITS = 0.15
"""The share of an object, or of its rim, that color may get wrong."""
_NECK = 0.75
"""What is reached only through a passage of this share of its own width is another object."""
_LARGEST = 2**23
"""In voxels: the window grows no further, which bounds the time and the memory."""


def branches(
    levels: Array,
    labels: Array,
    settled: Array,
    spacing: Array,
    bounds: Window,
    mark: int,
    background: int,
) -> tuple[Window, Array]:
    """A window, and the voxels in it to add to the class `mark`, which lies within `bounds`.

    Voxels that are `settled` for another class compete with it.
    """
    window = bounds.grown(_MARGIN, labels.shape)
    if np.prod(window.shape) > _LARGEST:
        return bounds, np.zeros(bounds.shape, bool)
    own, colors = labels[window.slices] == mark, _colors(levels, window, spacing)
    rim = ndimage.maximum_filter(own, 9) & ~ndimage.maximum_filter(own, 3)
    rim &= labels[window.slices] == background
    if not rim.any():
        return window, rim
    color = np.median(colors[:, own], axis=1)[:, None, None, None]
    gaps = np.linalg.norm(colors - color, axis=0)
    limit = np.median(gaps[rim]) / 2
    if max(np.mean(gaps[own] >= limit), np.mean(gaps[rim] < limit)) > _MISFITS:
        return window, np.zeros_like(own)
    while True:
        alike = ndimage.binary_opening(
            (gaps < limit) & (labels[window.slices] == background), _CROSS
        )
        beyond = _joined(alike & ~own, ndimage.binary_dilation(own))
        if not beyond.any():
            return window, beyond
        found = ndimage.find_objects((own | beyond).view(np.uint8))[0]
        needed = window_of(found)
        wider = window.grown(np.floor_divide(window.shape, 2), labels.shape)
        fits = needed.moved(window.starts).grown(1, labels.shape)
        if fits.common(window) == fits or np.prod(wider.shape) > _LARGEST:
            break
        window, own = wider, labels[wider.slices] == mark
        gaps = np.linalg.norm(_colors(levels, window, spacing) - color, axis=0)
    rivals = ~np.isin(settled[window.slices], (0, mark))
    pieces, _ = ndimage.label(beyond)
    areas = ndimage.find_objects(pieces)
    for number in np.unique(pieces[beyond & (rivals | ~ndimage.maximum_filter(own, 5))]):
        piece = window_of(areas[number - 1])  # The others are too thin to have a neck.
        near = piece.grown(max(min(piece.shape) // 2, _MARGIN), own.shape).slices
        branch = pieces[near] == number
        beyond[near][branch] = _before_necks(own[near], branch, rivals[near], spacing)[branch]
    return window, beyond


def _colors(levels: Array, window: Window, spacing: Array) -> Array:
    return blur(np.array(levels[(..., *window.slices)], np.float32, order="C"), 0.7 / spacing)


def _joined(mask: Array, seeds: Array) -> Array:
    pieces, _ = ndimage.label(mask)
    return mask & np.isin(pieces, pieces[seeds])


def _before_necks(own: Array, beyond: Array, rivals: Array, spacing: Array) -> Array:
    whole = ndimage.binary_closing(own | beyond) | own | beyond
    depth = ndimage.distance_transform_edt(whole, spacing).astype(np.float32)
    passage = reconstruction(depth * own, depth)
    others = whole & ~own & (rivals | (_NECK * (depth - 1) > passage))
    basins = watershed(-depth, own + 2 * others, mask=whole)
    return ndimage.binary_opening((basins == 1) & beyond, _CROSS)
