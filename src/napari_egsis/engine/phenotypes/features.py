"""A row of numbers for each object, which depends only on its mask and the pixels near it.

So an example that is described alone gets the same row as in a tile of a slide, and a well with
one class only is not normalised into looking like a mixed one.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.phenotypes import tokens
from napari_egsis.engine.phenotypes.columns import TOKENS
from napari_egsis.engine.phenotypes.measurements import FAR, LAGS, NEAR, Meter
from napari_egsis.errors import InputError

_Box = tuple[slice, ...]
_BATCH, _TOKEN_BATCH = 256, 16
_CROP = 49
"""DINOv2's crop reaches at least this far from the centroid."""
_LARGEST = 1e38


def reach(boxes: Array, spacing: Sequence[float]) -> tuple[int, int, int]:
    """The margin in pixels along z, y and x that `describe` needs around the (n, 2, 3) boxes."""
    extents = np.diff(np.reshape(boxes, (-1, 2, 3)), axis=1)[:, 0] * spacing
    wide = extents[:, 1:].max(initial=0) * 0.75 + FAR[-1] + LAGS[-1]
    z, y, x = (int(n) + 3 for n in np.divide((NEAR[-1], wide, wide), spacing))
    return z, y, x


def describe(
    labels: Array,
    image: Array,
    ids: Sequence[int] | Array,
    spacing: Sequence[float],
    *,
    dinov2: str | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Array:
    """The (id, feature) float32 rows of objects in (z, y, x) labels and a (channel, z, y, x) image.

    A `spacing` of 1 is one pixel of the training images. `dinov2` names a model.
    """
    steps = float(spacing[0]) if len(labels) > 1 else 1.0, float(spacing[1]), float(spacing[2])
    objects = list(zip(ids, _boxes(labels, ids), strict=True))
    size, rows = _TOKEN_BATCH if dinov2 else _BATCH, []
    for start in range(0, max(len(objects), 1), size):
        tick()
        batch, crops = objects[start : start + size], []
        meter = Meter(len(batch), len(image), steps)
        for row, (own, box) in enumerate(batch):
            centre = _measure(meter, row, labels, image, own, box)
            if dinov2:
                crops.append(_crop(labels, image, own, box, centre, steps))
        parts = [meter.features()]
        if dinov2:
            parts.append(tokens.tokens_of(dinov2, crops) if crops else np.zeros((0, TOKENS)))
        rows.append(np.hstack(parts).clip(-_LARGEST, _LARGEST).astype(np.float32))
    return np.concatenate(rows)


def _boxes(labels: Array, ids: Sequence[int] | Array) -> list[_Box]:
    """The bounding box of each id, with memory that does not follow the size of the ids."""
    known, order = np.unique(ids, return_inverse=True)
    if not len(known):
        return []
    if known[-1] > np.iinfo(labels.dtype).max:
        raise InputError(f"There is no object with the id {known[-1]}.")
    known = known.astype(labels.dtype)
    inside = labels != 0
    values = labels[inside]
    places = known.searchsorted(values).clip(max=len(known) - 1)
    numbers = np.zeros(labels.shape, np.min_scalar_type(len(known)))
    numbers[inside] = np.where(known[places] == values, places + 1, 0)
    boxes = ndimage.find_objects(numbers, len(known))
    if None in boxes:
        raise InputError(f"There is no object with the id {known[boxes.index(None)]}.")
    return [boxes[n] for n in order]


def _measure(meter: Meter, row: int, labels: Array, image: Array, own: int, box: _Box) -> list[int]:
    """Give one object to the meter, and return the pixel at its centroid."""
    dz, dy, dx = meter.spacing
    beside = NEAR[-1] + LAGS[-1]
    near = _grown(box, (int(NEAR[-1] / dz), int(beside / dy) + 1, int(beside / dx) + 1))
    inner = meter.add_near(row, labels[near] == own, _read(image, near))
    centre = [n + span.start for n, span in zip(inner, near, strict=True)]
    radius = ((box[1].stop - box[1].start) * dy * (box[2].stop - box[2].start) * dx) ** 0.5 / 2
    beyond = radius + FAR[-1] + LAGS[-1]
    far = _grown([slice(n, n + 1) for n in centre], (0, int(beyond / dy) + 2, int(beyond / dx) + 2))
    middle = centre[1] - far[1].start, centre[2] - far[2].start
    meter.add_far(row, _read(image, far), middle, radius)
    return centre


def _crop(
    labels: Array, image: Array, own: int, box: _Box, centre: list[int], spacing: tuple[float, ...]
) -> tuple[Array, Array]:
    """The values and the mask of a square around the centroid. The image is mirrored at edges."""
    length = max((box[axis].stop - box[axis].start) * spacing[axis] for axis in (1, 2))
    halves = np.maximum(np.rint(max(_CROP, 0.75 * length) / np.array(spacing[1:])), 1).astype(int)
    starts, stops = centre[1:] - halves, centre[1:] + halves
    window = slice(centre[0], centre[0] + 1), *map(slice, starts.clip(0), stops)
    lacking = np.transpose([-starts, stops - labels.shape[1:]]).clip(0)
    values = np.pad(_read(image, window)[:, 0], [(0, 0), *lacking], "symmetric")
    return values, np.pad(labels[window][0] == own, lacking)


def _grown(box: Sequence[slice], margin: Sequence[int]) -> _Box:
    return tuple(slice(max(s.start - m, 0), s.stop + m) for s, m in zip(box, margin, strict=True))


def _read(image: Array, box: _Box) -> Array:
    """A float32 copy, in which NaN and infinities take the median of their channel in the box."""
    with np.errstate(over="ignore"):
        values = np.array(image[:, *box], np.float32, order="C")
    if image.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        for channel, good in zip(values, finite, strict=True):
            channel[~good] = np.median(channel[good]) if good.any() else 0
    return values
