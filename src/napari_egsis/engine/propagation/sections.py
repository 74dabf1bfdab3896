"""An object's cross-section on one slice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window, placed
from napari_egsis.engine.image.masks import bounds

MAX_ODDS = 6.0
_MARGIN = 6


@dataclass(frozen=True, eq=False)
class Section:
    window: Window
    odds: Array
    """The log-odds in the window, which are positive exactly on the object."""
    uncertainty: float = 0.0

    @classmethod
    def of(cls, mask: Array, window: Window, shape: tuple[int, ...]) -> Self:
        """The section of a `mask` that covers the `window` of a slice of this `shape`."""
        wide = bounds(mask).moved(window.starts).grown(_MARGIN, shape)
        odds = signed_distance(placed(mask, window, wide)).clip(-MAX_ODDS, MAX_ODDS)
        return cls(wide, odds.astype(np.float16))

    @property
    def mask(self) -> Array:
        return self.odds > 0

    @property
    def centre(self) -> Array:
        return np.asarray(np.argwhere(self.mask).mean(axis=0) + self.window.starts)

    def on(self, window: Window) -> Array:
        return placed(self.odds, self.window, window, -MAX_ODDS)

    def without(self, other: Self) -> Self:
        return replace(self, odds=np.minimum(self.odds, -other.on(self.window)))


def signed_distance(mask: Array) -> Array:
    """The signed distance to a mask's outline, negative outside. The border is no outline."""
    if mask.all() or not mask.any():
        return np.full(mask.shape, max(mask.shape) * (mask.any() - 0.5), np.float32)
    inside, outside = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    return np.asarray(inside - outside + 0.5 - mask, np.float32)
