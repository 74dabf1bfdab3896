"""Small pictures of one case: image, seeds, result, truth and errors."""

from typing import Any

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.evaluation.objects import with_gaps
from napari_egsis.io.cases import Inputs
from napari_egsis.io.reports.pictures import CLASS_COLORS, as_jpeg, displayed, overlaid, palette_of
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map
from napari_egsis.scoring.objects import CORRECT, OUTCOME_COLORS, outcome_map
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.pairing import Paired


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
    picture = displayed(channels[plane])
    seeds = np.searchsorted(np.union1d(inputs.seeds, [0, 1]), inputs.seeds[plane])
    palette, objects = palette_of(CLASS_COLORS), palette_of(CLASS_COLORS[1:])
    views = {
        "Image": picture,
        "Seeds": overlaid(picture, seeds, palette, 0.75),
        "Result": overlaid(picture, result[plane], objects, 0.55),
        "Truth": overlaid(picture, truth[plane], objects, 0.55),
        "Errors": overlaid(0.35 * picture, errors[plane], palette_of(tuple(colors.values())), 1),
    }
    return {title: as_jpeg(view) for title, view in views.items()}
