"""Regions are pixel classes. Each class has one row in each frame, also where it is absent."""

from collections.abc import Collection

import numpy as np

from napari_egsis.measuring.columns import Columns

SHARE = "share"
_OF_THE_FRAME = ("frame", "time_seconds", "plane")
_SIZES = ("area", "volume")
_ZERO_IF_ABSENT = (*_SIZES, "perimeter", "surface")


def region_columns(found: Columns, classes: Collection[int], pixels: int) -> Columns:
    """Turn the columns of one frame, whose ids are classes, into a row for each of `classes`.

    The frame has so many `pixels`. If it has no id at all, it is not segmented and gets no rows.
    """
    ids = np.array(sorted(classes) if len(found["id"]) else [], found["id"].dtype)
    present = np.isin(ids, found["id"])
    rows, columns = np.searchsorted(found["id"], ids) * present, {}
    for name, values in found.items():
        columns[name] = ids if name == "id" else values[rows]
        if name not in ("id", *_OF_THE_FRAME):
            undefined = values.dtype.kind == "f" and name not in _ZERO_IF_ABSENT
            columns[name][~present] = np.nan if undefined else 0
        if name in _SIZES:
            columns[SHARE] = found["pixels"][rows] * present / pixels
    return columns
