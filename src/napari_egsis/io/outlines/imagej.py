"""A set of ROIs for ImageJ's ROI Manager."""

import json
import re
import zipfile
from collections.abc import Iterable

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from napari_egsis.core.arrays import Array
from napari_egsis.io.access import PathLike, writing
from napari_egsis.io.outlines.outline import Extent, Outline

MOVE, LINE, CLOSE = 0, 1, 4
"""The steps of a path, as Java numbers them."""
_SHORT = 2**15
"""A polygon's coordinates and their count have 16 bits, which ImageJ's versions read differently
from here on. A composite ROI has no such limit."""
_GROUPS = 255
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_WIDE = re.compile("[\U00010000-\U0010ffff]")
"""roifile miscounts the characters that UTF-16 needs two units for."""


def write_rois(path: PathLike, outlines: Iterable[Outline], extent: Extent) -> None:
    """Write a ZIP of ROIs, with a group for each class so that ImageJ colors them by class."""
    groups = {"": 0, **extent.categories}
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for outline in outlines:
            roi = _shape(outline)
            group = groups.setdefault(outline.class_name, max(groups.values()) + 1)
            roi.group = group if group <= _GROUPS else 0
            _describe(roi, outline, extent)
            archive.writestr(f"{_UNSAFE.sub('_', roi.name)}.roi", roi.tobytes())


def _shape(outline: Outline) -> ImagejRoi:
    (left, top, right, bottom), rings = outline.bounds, outline.rings
    roi = ImagejRoi(left=left, top=top, right=right, bottom=bottom)
    if len(rings) == 1 and max(right, bottom, len(rings[0])) < _SHORT:
        roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(rings[0])
        roi.integer_coordinates = (rings[0] - (left, top)).astype(np.int32)
    else:
        roi.roitype, roi.multi_coordinates = ROI_TYPE.RECT, np.concatenate(list(map(_path, rings)))
        roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def _path(ring: Array) -> Array:
    steps = np.column_stack([np.full(len(ring), LINE), ring])
    steps[0, 0] = MOVE
    return np.append(steps, CLOSE).astype(np.float32)


def _describe(roi: ImagejRoi, outline: Outline, extent: Extent) -> None:
    """Set a ROI's name, properties and position. Only a hyperstack has separate z and t."""
    frames, slices = (length > 1 for length in extent.shape[:2])
    t, z = outline.frame + 1, outline.slice + 1
    if frames + slices + (extent.channels > 1) > 1:
        roi.z_position, roi.t_position = z, t
    elif frames or slices:
        roi.position = max(t, z)
    kind = _WIDE.sub("\N{REPLACEMENT CHARACTER}", outline.class_name)
    roi.name = " ".join(f"{outline.id} {kind}{f' t{t}' * frames}{f' z{z}' * slices}".split())
    escaped = json.dumps(outline.class_name)[1:-1]  # Java's properties use the same escapes.
    roi.props = f"id: {outline.id}\n" + f"class: {escaped}\n" * bool(escaped)
