"""Drop the channels that only an image's file format added: alpha, and copies of grey."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.intensity import is_alpha

_LOOKED_AT = 512


def readings(pixels: Any, *, may_have_alpha: bool) -> dict[int, Any]:
    """The (channel, z, y, x) pixels by channel count: all, without alpha, and as one grey."""
    found = {len(pixels): pixels}
    if not 2 <= len(pixels) <= 4:
        return found
    sample = pixels if isinstance(pixels, np.ndarray) else _middle(pixels)
    if may_have_alpha and len(pixels) != 3 and is_alpha(sample[-1]):
        pixels, sample = pixels[:-1], sample[:-1]
        found[len(pixels)] = pixels
    if len(pixels) == 3 and (sample[1:] == sample[0]).all():
        found[1] = pixels[:1]
    return found


def fewest_shared(offers: Sequence[dict[int, Any]]) -> int | None:
    """The lowest channel count that the `readings` of all the images have."""
    return min(set(offers[0]).intersection(*offers), default=None)


def _middle(pixels: Any) -> Array:
    starts = [max(n - _LOOKED_AT, 0) // 2 for n in pixels.shape[2:]]
    return np.asarray(pixels[:, pixels.shape[1] // 2, *(slice(s, s + _LOOKED_AT) for s in starts)])
