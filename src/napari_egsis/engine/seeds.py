"""Check the user's seeds, and number their classes from 1 without gaps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.runs import Runs, run_starts
from napari_egsis.errors import InputError

MAX_CLASSES = 1000
BACKGROUND, OBJECT = 1, 2
_HOW_TO_PAINT = "Paint 1 on the background, 2 on the object, and leave the rest 0."


@dataclass(frozen=True)
class Seeds:
    """Seeds with classes numbered by first appearance, so that their ids cannot sway a tie."""

    marks: Array
    """A (z, y, x) uint16 image: 0 where unlabelled, else 1 + the class's index into `ids`."""
    ids: Array
    shape: tuple[int, ...]
    """The shape of the user's array."""

    def named(self, classes: Array) -> Array:
        """Turn classes back into the user's ids, in the seeds' type and shape."""
        flat = classes.reshape(-1)
        starts = run_starts(flat)
        lengths = np.diff(starts, append=len(flat))
        return np.repeat(self.ids[flat[starts]], lengths).reshape(self.shape)


def whole_numbers(values: Array, name: str, remedy: str) -> Array:
    """Convert values to native integers, or refuse them if they cannot be labels."""
    if values.dtype.kind not in "buif":
        raise InputError(f"{name} must hold whole numbers, not {values.dtype}. {remedy}")
    if values.dtype.kind in "if" and values.size:
        bad = values < 0
        if values.dtype.kind == "f":
            bad |= (values != np.floor(values)) | (values > np.float64(2**53))
        if bad.any():
            raise InputError(
                f"{name} must hold whole numbers from 0 up, not {values[bad].flat[0]}. {remedy}"
            )
    if values.dtype.kind in "bf":
        return values.astype(np.min_scalar_type(int(values.max(initial=0))))
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def without_erased(result: Array) -> Array:
    """Give a result's erased pixels, which are its only zeros, to its background."""
    if result.all():
        return result
    ids = np.unique(result)[1:]
    return np.where(result == 0, ids[0] if len(ids) > 1 else BACKGROUND, result)


def read_seeds(seeds: Any, volume_shape: tuple[int, ...]) -> Seeds:
    """Check and renumber seeds. This works on runs of equal values, which are few and long."""
    flat = np.asarray(seeds).reshape(-1)
    starts = run_starts(flat)
    values = whole_numbers(flat[starts], "The seeds", _HOW_TO_PAINT)
    ids, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(first)
    order = order[ids[order] > 0]
    if len(order) > MAX_CLASSES:
        raise InputError(
            f"The seeds have {len(order):,} classes, and the limit is {MAX_CLASSES:,}. "
            "Is this an image rather than painted labels?"
        )
    number = np.zeros(len(ids), np.uint16)
    number[order] = np.arange(1, len(order) + 1)
    marks = np.repeat(number[inverse], np.diff(starts, append=len(flat)))
    return Seeds(marks.reshape(volume_shape), ids[order], np.shape(seeds))


def read_runs(seeds: Array, plane: tuple[int, ...]) -> Runs:
    """Check a plane's seeds, and list them under their own ids."""
    runs = Runs.of(seeds.reshape(plane))
    return replace(runs, values=whole_numbers(runs.values, "The seeds", _HOW_TO_PAINT))


def read_box(inside: Array, seeds: Any, volume_shape: tuple[int, ...]) -> Seeds:
    """Seeds with background all around the box. Background is the first class."""
    if inside.all() or not inside.any():
        raise InputError(
            f"The box holds {'the whole' if inside.any() else 'none of the'} image, so it marks "
            "nothing. Draw it around the object, and leave some background outside."
        )
    read = read_seeds(np.zeros(inside.shape, np.uint8) if seeds is None else seeds, volume_shape)
    objects = read.ids != BACKGROUND
    ids = np.insert(
        read.ids[objects] if objects.any() else np.array([OBJECT], read.ids.dtype), 0, BACKGROUND
    )
    number = np.append(0, np.where(objects, objects.cumsum() + 1, 1)).astype(np.uint16)
    marks = np.maximum(number.take(read.marks), ~inside.reshape(volume_shape))
    return Seeds(marks, ids, inside.shape)


def require_two_classes(ids: Array) -> None:
    """Refuse seeds that have fewer than two classes."""
    if len(ids) == 0:
        raise InputError(
            "There are no seeds. Paint at least two classes: a stroke of 1 on the background "
            "and a stroke of 2 on the object."
        )
    if len(ids) == 1:
        raise InputError(
            f"The seeds have only one class ({ids[0]}). Paint a second class, so that both the "
            "background and the object have a stroke, or mark the object with a box."
        )
