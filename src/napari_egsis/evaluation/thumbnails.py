"""Small pictures of one case: image, seeds, result, truth and errors."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from napari_egsis.engine.compiled import Array
from napari_egsis.evaluation.objects import with_gaps
from napari_egsis.io.cases import Inputs
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map
from napari_egsis.scoring.objects import CORRECT, OUTCOME_COLORS, outcome_map
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import Paired

CLASS_COLORS = ("#0072b2", "#f0e442", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
"""Background first."""
_SIDE = 240


def thumbnails(inputs: Inputs, paired: Paired) -> dict[str, bytes]:
    """JPEGs by title. Of a stack, the plane with the most errors."""
    errors = error_map(paired)
    return _views(inputs, _fullest(errors), paired.prediction, paired.truth, errors, ERROR_COLORS)


def object_thumbnails(inputs: Inputs, objects: Array, truth: Array) -> dict[str, bytes]:
    """The same for objects, with a gap between those that touch."""
    outcomes = outcome_map(Overlaps.of(objects, truth, inputs.frames))
    plane = _fullest(outcomes > CORRECT if outcomes.max() > CORRECT else outcomes)
    found, true = with_gaps(objects, objects), with_gaps(truth, truth)
    return _views(inputs, plane, found, true, with_gaps(outcomes, objects), OUTCOME_COLORS)


def _fullest(labels: Array) -> tuple[Any, ...]:
    counts = np.count_nonzero(labels, axis=(-2, -1))
    return np.unravel_index(np.argmax(counts), np.shape(counts))


def _views(
    inputs: Inputs,
    plane: tuple[Any, ...],
    result: Array,
    truth: Array,
    errors: Array,
    colors: dict[int, str],
) -> dict[str, bytes]:
    axis = inputs.channel_axis
    channels = inputs.image[..., None] if axis is None else np.moveaxis(inputs.image, axis, -1)
    picture = _displayed(channels[plane])
    seeds = np.searchsorted(np.union1d(inputs.seeds, [0, 1]), inputs.seeds[plane])
    palette, objects = _palette(CLASS_COLORS), _palette(CLASS_COLORS[1:])
    views = {
        "Image": picture,
        "Seeds": _overlaid(picture, seeds, palette, 0.75),
        "Result": _overlaid(picture, result[plane], objects, 0.55),
        "Truth": _overlaid(picture, truth[plane], objects, 0.55),
        "Errors": _overlaid(0.35 * picture, errors[plane], _palette(tuple(colors.values())), 1),
    }
    return {title: _encoded(view) for title, view in views.items()}


def result_thumbnail(channels: Array, classes: Array) -> bytes:
    """A JPEG of a (y, x, channel) plane beside its classes, which are numbered from 0."""
    picture = _displayed(channels)
    overlaid = _overlaid(picture, classes, _palette(CLASS_COLORS[1:]), 0.5)
    return _encoded(np.hstack([picture, overlaid]), 2)


def _palette(colors: tuple[str, ...]) -> Array:
    return np.array([ImageColor.getrgb(color) for color in colors], np.float32)


def _displayed(channels: Array) -> Array:
    values = np.nan_to_num(channels.astype(np.float32), posinf=0, neginf=0)
    values = values[..., :3] if values.shape[-1] in (3, 4) else values.mean(axis=-1, keepdims=True)
    low, high = np.quantile(values, [0.002, 0.998])
    unit = np.clip((values - low) / ((high - low) or 1), 0, 1)
    return np.broadcast_to(255 * unit, (*values.shape[:2], 3))


def _overlaid(picture: Array, labels: Array, palette: Array, opacity: float) -> Array:
    colors = palette[(labels.astype(np.intp) - 1) % len(palette)]
    return np.where(labels[..., None] > 0, picture + opacity * (colors - picture), picture)


def _encoded(view: Array, panels: int = 1) -> bytes:
    picture, out = Image.fromarray(view.astype(np.uint8)), io.BytesIO()
    picture.thumbnail((panels * _SIDE, _SIDE))
    picture.save(out, "jpeg", quality=80, subsampling=0)
    return out.getvalue()
