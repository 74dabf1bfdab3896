"""Make objects obey the strokes: two dabs are two objects, and one stroke is one."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.engine.instances.splitting import divided
from napari_egsis.engine.network.planes import NetworkInputs

_GRAZE = 0.5
"""A stroke that stays below this share of a piece's peak only grazes that piece."""


def obey(labels: Array, peaks: Array, height: Array, inputs: NetworkInputs) -> Array:
    """Split and join `labels` in place to follow the strokes. Return each one's class, or 0."""
    if inputs.marks is None or not (pixels := np.flatnonzero(inputs.marks > 1)).size:
        return np.zeros(len(peaks), np.intp)
    strokes = label(inputs.marks * (inputs.marks > 1)).take(pixels) - 1
    count, pieces = int(strokes.max()) + 1, labels.take(pixels).astype(np.int64)
    pairs, owners = np.unique(pieces * count + strokes, return_inverse=True)
    tops, (piece_of, stroke_of) = np.zeros(len(pairs)), np.divmod(pairs, count)
    np.maximum.at(tops, owners, height.take(pixels))
    best = np.zeros(count)
    np.maximum.at(best, stroke_of, tops)
    held = (tops >= _GRAZE * peaks[piece_of]) | (tops == best[stroke_of])
    piece_of, stroke_of = piece_of[held], stroke_of[held]
    shared = np.flatnonzero(np.bincount(piece_of) > 1)
    boxes = ndimage.find_objects(labels, shared.max()) if shared.size else []
    ids = strokes + len(peaks)
    for piece in shared.tolist():
        box, markers = boxes[piece - 1], np.zeros(labels[boxes[piece - 1]].shape, np.int32)
        chosen = (pieces == piece) & held[owners]
        places = np.array(np.unravel_index(pixels[chosen], labels.shape))
        markers[*(places - [[span.start] for span in box])] = ids[chosen]
        mask = labels[box] == piece
        parts = divided(mask, markers, height[box], inputs.brightness[box], inputs.radii)
        labels[box][mask] = parts[mask]
    renamed = np.arange(len(peaks) + count, dtype=np.int32)
    renamed[piece_of] = stroke_of + len(peaks)
    labels[...] = renamed.take(labels)
    labels.put(pixels, ids)
    classes = np.zeros(len(renamed), np.intp)
    classes[ids] = inputs.marks.take(pixels) - 1
    return classes
