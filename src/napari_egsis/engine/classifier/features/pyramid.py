"""A Gaussian pyramid of (z, y, x) arrays: filters, and resampling between its levels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.image.colors import blur

LEVELS = 6
_DEEPEST = 4
"""The most slices in one pixel of any level. More would make a halo larger than its tile."""


@dataclass(frozen=True)
class Pyramid:
    """A pixel of level `k` is about `2 ** k` pixels of the finest axis wide, or one thick slice."""

    spacing: tuple[float, ...]
    blocks: tuple[tuple[int, ...], ...]
    """For each level, the pixels that one of its pixels covers along each axis."""

    @classmethod
    def of(cls, spacing: tuple[float, ...]) -> Self:
        """`spacing` is relative to the finest axis, and infinite along z for a plane."""
        widths = np.maximum(2.0 ** np.arange(LEVELS)[:, None] / spacing, 1)
        blocks = np.minimum(2 ** np.round(np.log2(widths)), [_DEEPEST, 2**LEVELS, 2**LEVELS])
        return cls(spacing, tuple(map(tuple, blocks.astype(int).tolist())))

    def reach(self, level: int, pixels: float) -> Array:
        """Convert a distance in a level's nominal pixel widths to its pixels along each axis."""
        reach = np.minimum(2.0**level / np.multiply(self.spacing, self.blocks[level]), 1.4) * pixels
        return np.minimum(reach, [max(pixels / 2, 1) if level > 2 else pixels, np.inf, np.inf])

    def smooth(self, values: Array, level: int, sigma: float = 0.83) -> Array:
        return blur(np.ascontiguousarray(values)[None], self.reach(level, sigma))[0]

    def down(self, values: Array, level: int, to: int) -> Array:
        """Downsample from `level` to level `to`, by the means of blocks."""
        return block_means(values, np.floor_divide(self.blocks[to], self.blocks[level]))

    def pooled(self, values: Array, level: int, to: int) -> Array:
        return self.smooth(self.down(values, level, to), to)

    def up(self, values: Array, level: int, to: int, shape: tuple[int, ...]) -> Array:
        """Upsample the last three axes linearly, from `level` to the `shape` of level `to`."""
        for k in range(level, to, -1):
            for axis in (-1, -2, -3):
                if self.blocks[k][axis] > self.blocks[k - 1][axis]:
                    values = _doubled(values, axis)
        return values[..., : shape[0], : shape[1], : shape[2]]

    def envelope(self, values: Array, level: int, radius: int, pick: np.ufunc) -> Array:
        """A minimum or maximum filter, as `pick` says, over a box around each pixel."""
        for axis, left in enumerate(np.round(self.reach(level, radius)).astype(int).tolist()):
            covered = 0
            while left and covered < values.shape[axis] - 1:
                shift = min(left, covered + 1)
                ahead, behind = _along(axis - 3, shift, None), _along(axis - 3, None, -shift)
                wider = values.copy()
                pick(wider[behind], values[ahead], out=wider[behind])
                pick(wider[ahead], values[behind], out=wider[ahead])
                values, covered, left = wider, covered + shift, left - shift
        return values


PLANES = Pyramid.of((np.inf, 1.0, 1.0))
"""The pyramid that takes each slice on its own."""


def block_means(values: Array, block: Any) -> Array:
    """Average power-of-two blocks along the last three axes. An odd last pixel stands alone."""
    for axis, size in zip((-3, -2, -1), block, strict=True):
        for _ in range(int(size).bit_length() - 1):
            even, odd = values[_along(axis, 0, None, 2)], values[_along(axis, 1, None, 2)]
            paired, values = _along(axis, None, odd.shape[axis]), np.empty(even.shape, np.float32)
            values[_along(axis, -1, None)] = 2 * even[_along(axis, -1, None)]
            np.add(even[paired], odd, out=values[paired])
            values *= 0.5
    return values


def interpolated(values: Array, places: Array, axis: int) -> Array:
    """Interpolate floats linearly at `places` along one axis, repeating the values at its ends."""
    places = places.clip(0, values.shape[axis] - 1)
    before = places.astype(np.intp)
    shares = (places - before).astype(np.float32).reshape(-1, *[1] * (-1 - axis))
    first = values.take(before, axis)
    found = values.take(np.minimum(before + 1, values.shape[axis] - 1), axis)
    found -= first
    found *= shares
    found += first
    return found


def _doubled(values: Array, axis: int) -> Array:
    shape = list(values.shape)
    shape[axis] *= 2
    out, steps = np.empty(shape, np.float32), np.diff(values, axis=axis)
    steps *= 0.25
    np.add(values[_along(axis, None, -1)], steps, out=out[_along(axis, 1, -1, 2)])
    np.subtract(values[_along(axis, 1, None)], steps, out=out[_along(axis, 2, None, 2)])
    for end in (_along(axis, None, 1), _along(axis, -1, None)):
        out[end] = values[end]
    return out


def _along(axis: int, *span: int | None) -> tuple[Any, ...]:
    """An index that slices one axis, which is counted from the end."""
    return (..., slice(*span), *[slice(None)] * (-1 - axis))
