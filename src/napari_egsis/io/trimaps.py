"""The ways that seeds are stored: GrabCut trimaps, scribbles and plain class ids."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.seeds import BACKGROUND, OBJECT, whole_numbers
from napari_egsis.errors import InputError
from napari_egsis.io.access import PathLike, reading
from napari_egsis.io.labels import open_labels
from napari_egsis.io.source.image import Source

Encoding = Literal["auto", "trimap", "ids"]
SCRIBBLES = "-anno"
_FAR, _NEAR, _UNKNOWN, _FOREGROUND = _LEVELS = (0, 64, 128, 255)


def open_seeds(path: PathLike, encoding: Encoding = "auto", series: str | None = None) -> Source:
    """Read seeds in any encoding as class ids, in which 0 is unlabelled."""
    scribbles = encoding == "auto" and Path(path).name.lower().endswith(f"{SCRIBBLES}.png")
    stored = open_labels(path, series, indices=scribbles or encoding == "ids")
    if encoding == "auto" and stored.record.get("role") in ("seeds", "result"):
        encoding = "ids"
    with reading(path, "seeds"):
        remedy = "Use 0 for unlabelled and 1, 2, … for classes."
        values = whole_numbers(stored.levels[0], "The seeds", remedy)
        if scribbles:
            if values.max() > 2:
                raise InputError(
                    "Scribbles must have the indices 0, 1 (foreground) and 2 (background)."
                )
            values = np.array([0, OBJECT, BACKGROUND], np.uint8)[values]
        elif encoding == "trimap" or (encoding == "auto" and resembles_trimap(values)):
            greys = [] if stored.palette is None else stored.palette[:3, 0].tolist()
            if encoding == "auto" and greys == [_FAR, _UNKNOWN, _FOREGROUND]:
                raise InputError(
                    "Its palette shows the ids 0, 1 and 2 in a trimap's greys, so it could be "
                    "either. Give --seeds-as ids or trimap, or save it as a grey image."
                )
            values = seeds_from_trimap(values)
    return replace(stored, levels=(values,))


def open_truth(path: PathLike, series: str | None = None) -> Source:
    """Read ground truth. A 16-bit mask is scaled to 8 bits. Negative (void) labels stay."""
    stored = open_labels(path, series)
    values, remedy = stored.levels[0], "Give a mask or an image of class ids."
    with reading(path, "ground truth"):
        whole = whole_numbers(np.abs(values) if values.min() < 0 else values, "The truth", remedy)
    if values.min() < 0:
        return replace(stored, levels=(values.astype(np.int64),))
    levels = eight_bit(whole)
    scaled = is_trimap(levels) and levels.max() == _FOREGROUND and levels[whole > 0].all()
    return replace(stored, levels=(levels if scaled else whole,))


def eight_bit(values: Array) -> Array:
    """Undo the scaling of a picture that was saved with 16 bits."""
    if 2**13 <= values.max(initial=0) < 2**16:
        return (values >> 8).astype(np.uint8)
    return values


def is_trimap(levels: Array) -> bool:
    return bool(np.isin(levels, _LEVELS).all())


def resembles_trimap(values: Array) -> bool:
    """Whether nearly all pixels lie at or near a trimap's levels, and not only at 0 and 255."""
    levels = eight_bit(values)
    if levels.max(initial=0) > _FOREGROUND:
        return False
    counts = np.bincount(levels.astype(np.uint8).ravel(), minlength=256)
    far, near, unknown, foreground = (counts[max(v - 8, 0) : v + 9].sum() for v in _LEVELS)
    if counts[list(_LEVELS)].sum() == levels.size:
        return bool(near or unknown) and bool(((levels > 0) == (values > 0)).all())
    return bool(
        unknown and (near or foreground) and near + unknown + foreground > 0.6 * (levels.size - far)
    )


def could_be_truth(levels: Array) -> bool:
    return np.unique(levels).tolist() == [_FAR, _UNKNOWN, _FOREGROUND]


def seeds_from_trimap(values: Array) -> Array:
    levels = eight_bit(values)
    if not is_trimap(levels):
        stray = np.setdiff1d(levels, _LEVELS).tolist()
        more = f" and {len(stray) - 10} more" if stray[10:] else ""
        listed = ", ".join(map(str, stray[:10])) + more
        raise InputError(
            f"A trimap has only the levels 0, 64, 128 and 255, but this one also has {listed}. "
            "JPEG compression or smooth resizing is the likely cause: save it as PNG from the "
            "original, and resize with nearest neighbor."
        )
    seeds = np.select([levels == _UNKNOWN, levels == _FOREGROUND], [0, OBJECT], BACKGROUND)
    return seeds.astype(np.uint8)


def trimap_from_seeds(seeds: Array) -> Array:
    """Encode seeds as a trimap. Background is 64, so that it cannot be taken for ground truth."""
    if seeds.min() < 0 or seeds.max() > OBJECT:
        raise InputError(
            "A trimap holds only background (1) and one object (2), but these seeds have the "
            f"labels {', '.join(map(str, np.unique(seeds)[:12]))}. Save them as class ids instead."
        )
    return np.array([_UNKNOWN, _NEAR, _FOREGROUND], np.uint8)[seeds.astype(np.uint8)]
