"""The pixels of some of a table's rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from napari_egsis.core.arrays import Array
from napari_egsis.io.source.image import lazy
from napari_egsis.workflows.exports.measurement import Measurement

_STRIPES, _META = 6, np.empty(0, np.uint8)


def mask_of(
    measurement: Measurement, rows: pd.DataFrame, labels: Any, finest: tuple[int, ...] | None = None
) -> Any:
    """A mask of the rows' objects. `labels` may be lazy, and a coarser level of shape `finest`."""
    ids, places = rows["id"].to_numpy(), measurement.places(rows)
    factors = np.divide(finest or labels.shape, labels.shape)
    places = {axis: indices // factors[axis] for axis, indices in places.items()}
    if isinstance(labels, np.ndarray):
        return _mask(ids, places, labels)
    return lazy(labels).map_blocks(partial(_mask, ids, places), meta=_META)


def hatched(measurement: Measurement, rows: pd.DataFrame, mask: Any) -> Any:
    """Fill a mask with stripes of 1 and 2, since any plain color could be an object's own."""
    size = np.median(rows["bbox_stop_x"] - rows["bbox_start_x"])
    stripe = partial(
        _stripe, measurement.axis("Y"), measurement.axis("X"), max(round(size / _STRIPES), 1)
    )
    return stripe(mask) if isinstance(mask, np.ndarray) else mask.map_blocks(stripe, meta=_META)


def box_of(
    measurement: Measurement, row: pd.DataFrame, shape: tuple[int, ...]
) -> list[tuple[int, int]]:
    """The start and stop of one row's object, along each axis of labels of this shape."""
    box = [(0, length) for length in shape]
    for axis, (index,) in measurement.places(row).items():
        box[axis] = int(index), int(index) + 1
    for name in "ZYX":
        if (start := f"bbox_start_{name.lower()}") in row:
            ends = row[[start, f"bbox_stop_{name.lower()}"]].to_numpy()[0] - measurement.start(name)
            box[measurement.axis(name)] = tuple(ends.tolist())
    return box


def _stripe(y: int, x: int, width: int, mask: Array) -> Array:
    places, marked = np.nonzero(mask), mask.copy()
    marked[places] += ((places[y] + places[x]) // width % 2).astype(np.uint8)
    return marked


def _mask(ids: Array, places: Mapping[int, Array], block: Array, block_info: Any = None) -> Array:
    starts = [span[0] for span in block_info[0]["array-location"]] if block_info else None
    mask = np.zeros(block.shape, np.uint8)
    for at in np.ndindex(*(block.shape[axis] for axis in places)):
        index: list[Any] = [slice(None)] * block.ndim
        here = np.ones(len(ids), bool)
        for axis, own in zip(places, at, strict=True):
            index[axis] = own
            here &= places[axis] == own + (starts[axis] if starts else 0)
        mask[*index] = np.isin(block[*index], ids[here].astype(block.dtype))
    return mask
