"""Open a mask from any program as the objects of an image."""

from typing import Any

import numpy as np
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.class_labels import refuse_classes
from napari_egsis.engine.seeds import whole_numbers
from napari_egsis.errors import InputError, check_same_shape
from napari_egsis.io.access import reading
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.matching import align_labels

_REMEDY = "Give 0 for the background, and an id for each object."
_SAMPLE = 2**22
"""The ids are judged on about this many pixels."""
_FEW_IDS, _SPECK, _PIECES = 32, 4, 3
"""So few ids are classes if they have so many pieces each, apart from those below a speck."""


def objects_in(mask: Source, image: Source, name: str, ndim: int) -> tuple[Any, list[str]]:
    """The objects, with the image's axes T, Z, Y and X, and notes on how the mask was taken.

    The pieces of a binary mask become objects, within each plane or volume of `ndim` axes. A mask
    that is not in memory stays lazy.
    """
    role, space = mask.record.get("role"), image.without_channels().arranged()
    if role in ("result", "seeds", "classes"):
        raise InputError(f"{name} was saved as class ids. {_REMEDY}")
    if name.lower().endswith((".jpg", ".jpeg")):
        raise InputError(f"{name} is a JPEG, which changes ids. Save it as PNG or TIFF.")
    if mask.in_memory:
        objects = whole_numbers(align_labels(mask, image, name, "the image"), name, _REMEDY)
    else:
        objects = mask.arranged().levels[0]
        check_same_shape(name, objects.shape, "the image", space.shape)
    if role in ("objects", "kept"):
        return objects, []
    frames = len(space.shape) - min(ndim, 2 + ("Z" in space.names))
    with reading(name, "a mask"):
        top = objects.max()
        top, binary = int(top), bool(((objects == 0) | (objects == top)).all())
    if not binary:
        refuse_classes(objects, name)
        return objects, _judged(_sample(objects, frames), name)
    if not mask.in_memory:
        mask.check_size()
        objects = np.asarray(objects)
    pieces = np.zeros(objects.shape, np.uint32)
    for place in np.ndindex(objects.shape[:frames]):
        pieces[place] = label(objects[place] > 0)
    if top not in (255, 65535) and pieces.max() <= 1:
        return objects, []
    return pieces, [
        "The mask is binary, so each connected piece was taken as an object. Objects that touch "
        "count as one."
    ]


def _sample(objects: Any, frames: int) -> Array:
    """The middle of the middle frame."""
    frame = objects[tuple(n // 2 for n in objects.shape[:frames])]
    spans, left = [], float(_SAMPLE)
    for axis, length in enumerate(frame.shape):
        side = min(length, round(left ** (1 / (frame.ndim - axis))))
        spans.append(slice((length - side) // 2, (length + side) // 2))
        left /= side
    return whole_numbers(np.asarray(frame[tuple(spans)]), "The mask", _REMEDY)


def _judged(sample: Array, name: str) -> list[str]:
    """Refuse classes on a background of 0, and a binary mask whose edges were smoothed."""
    ids, counts = np.unique(sample[sample > 0], return_counts=True)
    sizes = np.bincount(label(np.searchsorted(ids, sample, "right")).ravel())[1:]
    if not len(ids):
        return []
    if ids[-1] in (255, 65535) and counts[-1] == counts.max() and len(sizes) > _PIECES * len(ids):
        raise InputError(
            f"{name} looks like a binary mask with soft edges, or like probabilities. Threshold it."
        )
    pieces = np.sum(sizes >= _SPECK)
    if len(ids) <= _FEW_IDS and pieces >= _PIECES * len(ids):
        raise InputError(
            f"The ids in {name} look like classes, since {len(ids)} ids lie in {pieces} pieces. "
            f"{_REMEDY} A binary mask of one class will do."
        )
    note = "Many ids lie in several pieces, which were measured as one object. They may be classes."
    return [note] * bool(2 * pieces > 3 * len(ids))
