"""Which axes of an image are space, which is channels, and how large it may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_egsis.errors import InputError, check_same_shape

MAX_PIXELS = 2**28
MAX_VALUES = 2**30


@dataclass(frozen=True)
class Layout:
    """An image's geometry. Inside the engine every image is (z, y, x), a plane having one z."""

    shape: tuple[int, ...]
    channel_axis: int | None
    spacing: tuple[float, ...]
    """The pixel size along z, y and x, relative to the finest axis."""

    @property
    def volume_shape(self) -> tuple[int, ...]:
        return (1,) * (3 - len(self.shape)) + self.shape


def as_arraylike(data: Any) -> Any:
    """Give nested lists a shape, and leave lazy arrays unread."""
    return data if hasattr(data, "shape") and hasattr(data, "dtype") else np.asarray(data)


def check_size(name: str, pixels: int, channels: int = 1) -> None:
    """Refuse an array past the size limit. Call it before reading or allocating."""
    if pixels > MAX_PIXELS or pixels * channels > MAX_VALUES:
        raise InputError(
            f"{name} is too large: {pixels:,} pixels in {channels} channel(s), where the limit is "
            f"{MAX_PIXELS:,} pixels and {MAX_VALUES:,} values. Use a region or a coarser level."
        )


def find_layout(
    image: Any, channel_axis: int | None, spacing: Sequence[float] | None, ndim: int | None
) -> Layout:
    """Work out the layout from the image's shape alone; `ndim` is that of the seeds, if known."""
    shape = tuple(int(n) for n in image.shape)
    if np.dtype(image.dtype).kind not in "buif":
        raise InputError(f"The image must hold real numbers, not {image.dtype}.")
    if channel_axis is None:
        if ndim is None and spacing is not None:
            ndim = np.size(spacing)
        if ndim is None:
            ndim = 2 if len(shape) == 3 and shape[-1] <= 4 else 3
        if len(shape) == ndim + 1 and ndim > 1:
            channel_axis = ndim
    elif not -len(shape) <= channel_axis < len(shape):
        raise InputError(
            f"channel_axis {channel_axis} is not an axis of an image of shape {shape}."
        )
    else:
        channel_axis %= len(shape)
    space = tuple(n for axis, n in enumerate(shape) if axis != channel_axis)
    if len(space) not in (2, 3) or 0 in shape:
        raise InputError(
            f"An image of shape {shape} cannot be segmented: it needs two or three non-empty "
            "spatial axes, and at most one axis of channels."
        )
    check_size("The image", math.prod(space), math.prod(shape) // math.prod(space))
    return Layout(space, channel_axis, _relative_spacing(spacing, space))


def layout_for(
    image: Any, seeds: Any, box: Any, channel_axis: int | None, spacing: Sequence[float] | None
) -> Layout:
    """The layout under which the image has the pixels of the box or, without one, the seeds."""
    name, shape = ("the seeds", np.shape(seeds)) if box is None else ("the box", np.shape(box))
    if channel_axis is None and tuple(image.shape[1:]) == shape != tuple(image.shape[:-1]):
        check_same_shape(name, shape, "the image", image.shape)
    ndim = len(shape) if len(image.shape) - len(shape) in (0, 1) and len(shape) in (2, 3) else None
    layout = find_layout(image, channel_axis, spacing, ndim)
    check_same_shape(name, shape, "the image", layout.shape)
    return layout


def checked_spacing(spacing: Sequence[float] | None, ndim: int) -> tuple[float, ...]:
    """The size of a pixel along each of `ndim` axes."""
    steps = np.ones(ndim) if spacing is None else np.asarray(spacing, float)
    if steps.shape != (ndim,) or not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError(f"spacing must be {ndim} positive numbers, one per axis, not {spacing}.")
    return tuple(steps.tolist())


def _relative_spacing(spacing: Sequence[float] | None, shape: tuple[int, ...]) -> tuple[float, ...]:
    steps = np.array(checked_spacing(spacing, len(shape)))
    extended = np.array(shape) > 1
    finest = steps[extended].min() if extended.any() else 1.0
    relative = np.where(extended, np.round(steps / finest, 6), 1.0)
    return (1.0,) * (3 - len(shape)) + tuple(relative.tolist())
