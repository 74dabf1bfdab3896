"""Small JPEG pictures of an image with labels over it."""

import io
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageColor

from napari_egsis.core.arrays import Array

CLASS_COLORS = ("#0072b2", "#f0e442", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
"""The default colors of the classes, with the background's first."""
_SIDE = 240


def result_thumbnail(channels: Array, classes: Array) -> bytes:
    """A JPEG of a (y, x, channel) plane beside its classes, which are numbered from 0."""
    picture = displayed(channels)
    labelled = overlaid(picture, classes, CLASS_COLORS[1:], 0.5)
    return as_jpeg(np.hstack([picture, labelled]), 2)


def displayed(channels: Array) -> Array:
    values = np.nan_to_num(channels.astype(np.float32), posinf=0, neginf=0)
    values = values[..., :3] if values.shape[-1] in (3, 4) else values.mean(axis=-1, keepdims=True)
    low, high = np.quantile(values, [0.002, 0.998])
    unit = np.clip((values - low) / ((high - low) or 1), 0, 1)
    return np.broadcast_to(255 * unit, (*values.shape[:2], 3))


def overlaid(picture: Array, labels: Array, colors: Iterable[str], opacity: float) -> Array:
    palette = np.array([ImageColor.getrgb(color) for color in colors], np.float32)
    painted = palette[(labels.astype(np.intp) - 1) % len(palette)]
    return np.where(labels[..., None] > 0, picture + opacity * (painted - picture), picture)


def as_jpeg(view: Array, panels: int = 1) -> bytes:
    picture, out = Image.fromarray(view.astype(np.uint8)), io.BytesIO()
    picture.thumbnail((panels * _SIDE, _SIDE))
    picture.save(out, "jpeg", quality=80, subsampling=0)
    return out.getvalue()
