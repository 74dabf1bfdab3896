"""Small pictures of one case: image, seeds, result, truth and errors."""

import numpy as np

from napari_egsis.evaluation.objects import with_gaps
from napari_egsis.evaluation.study import scorecard_of
from napari_egsis.io.cases import Case, load_inputs, load_instances
from napari_egsis.io.reports.pictures import CLASS_COLORS, as_jpeg, displayed, overlaid
from napari_egsis.scoring.metrics import ERROR_COLORS, error_map
from napari_egsis.scoring.objects import CORRECT, OUTCOME_COLORS, outcome_map
from napari_egsis.scoring.overlaps import Overlaps
from napari_egsis.scoring.rules import Rules
from napari_egsis.workflows.datasets.recipe import Recipe


def thumbnails(case: Case, recipe: Recipe, rules: Rules) -> dict[str, bytes]:
    """Segment a case, and return JPEGs by title. A stack shows its plane with the most errors."""
    inputs = load_inputs(case, recipe.overrides)
    result = recipe.apply(inputs)
    if recipe.objects:
        truth = load_instances(case, inputs.source, recipe.overrides.series)
        outcomes = outcome_map(Overlaps.of(result, truth, inputs.frames))
        wrong = outcomes > CORRECT if outcomes.max() > CORRECT else outcomes
        errors, colors = with_gaps(outcomes, result), OUTCOME_COLORS
        result, truth = with_gaps(result, result), with_gaps(truth, truth)
    else:
        paired = scorecard_of(case, inputs, recipe, rules).pair(result)[0]
        wrong = errors = error_map(paired)
        result, truth, colors = paired.prediction, paired.truth, ERROR_COLORS
    counts = np.count_nonzero(wrong, axis=(-2, -1))
    plane, axis = np.unravel_index(np.argmax(counts), np.shape(counts)), inputs.channel_axis
    channels = inputs.image[..., None] if axis is None else np.moveaxis(inputs.image, axis, -1)
    picture = displayed(channels[plane])
    seeds = np.searchsorted(np.union1d(inputs.seeds, [0, 1]), inputs.seeds[plane])
    views = {
        "Image": picture,
        "Seeds": overlaid(picture, seeds, CLASS_COLORS, 0.75),
        "Result": overlaid(picture, result[plane], CLASS_COLORS[1:], 0.55),
        "Truth": overlaid(picture, truth[plane], CLASS_COLORS[1:], 0.55),
        "Errors": overlaid(0.35 * picture, errors[plane], colors.values(), 1),
    }
    return {title: as_jpeg(view) for title, view in views.items()}
