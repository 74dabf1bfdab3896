"""The second regression, which tells the classes of objects apart once the first has found them."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.filters import COUNT, READOUTS
from napari_egsis.engine.classifier.fitting.channel_statistics import stroke_numbers
from napari_egsis.engine.classifier.fitting.samples import TrainingSet
from napari_egsis.engine.classifier.regression import LinearWeights, balanced, regress, score_scale

_RIDGE = 0.001
"""The penalty on the brightness features, which is a tenth of that on the others."""
_SHOWS = 0.6
"""A brightness feature is tried if it shows this share of the best one's step between classes."""
_EXPLAINED = 0.9
"""Brightness explains the classes if it classifies this share of the strokes correctly."""
_MIN_ACCURACY, _FOLDS = 0.85, 10
"""Markers explain the classes if they reach this accuracy in cross-validation with these folds."""


def class_filters(
    training: TrainingSet, weights: Array, ridge: Array, scale_penalty: float
) -> LinearWeights:
    """Tell the classes of objects apart, by the stored brightness alone if that explains them.

    The narrowest brightness feature that shows the difference is taken. A wider one, like the other
    features, also sees an object's neighbors, whose classes change from well to well.
    """
    rows, indices = training.augmented
    objects = training.classes[indices] > 0
    weights = training.spread(balanced(weights, training.classes))[objects]
    rows, classes = rows[objects], training.classes[indices[objects]] - 1
    strokes = stroke_numbers([one.painted for one in training])[indices[objects]]
    every = np.arange(rows.shape[1])
    readouts = every[COUNT * len(training.channels) :]
    views = list(readouts.reshape(-1, READOUTS).T)
    # Each view is the brightness at one width. It must show the difference all along a stroke.
    lows = np.array([np.quantile(rows[classes == c], 0.1, axis=0) for c in np.unique(classes)])
    steps = [np.ptp(lows[:, view], axis=0).max(initial=0) for view in views]
    views = [view for view, step in zip(views, steps, strict=True) if step > _SHOWS * max(steps)]
    # The brightness features share one scale, so the largest step between classes counts most.
    ridge[readouts] = _RIDGE * max(steps) ** 2 / (rows[:, readouts].var(axis=0) + 1e-4) + 1e-6
    tries = [*views, every]
    if (own := _unconfounded(training)).any():
        right = _held_out(rows[:, own], classes, weights, ridge[own], strokes) == classes
        if right.mean() >= _MIN_ACCURACY:
            tries = [every[own]]
    for columns in tries:
        linear = regress(rows[:, columns], classes, weights, ridge[columns])
        linear = linear.among(columns, len(every))
        right = linear.scores(rows).argmax(axis=0) == classes
        if np.mean(ndimage.mean(right, strokes, np.unique(strokes)) > 0.5) >= _EXPLAINED:
            break
    linear.weights[...] *= score_scale(linear.scores(rows), classes, weights, scale_penalty)
    return linear


def _held_out(rows: Array, classes: Array, weights: Array, ridge: Array, strokes: Array) -> Array:
    """Predict each sample by a fit without its stroke, or give -1 if that fit lacks a class."""
    found, folds = np.full(len(rows), -1), np.unique(strokes, return_inverse=True)[1] % _FOLDS
    for fold in np.unique(folds):
        seen = folds != fold
        if np.isin(classes, classes[seen]).all():
            own = balanced(weights[seen], classes[seen])
            linear = regress(rows[seen], classes[seen], own, ridge)
            found[~seen] = linear.scores(rows[~seen]).argmax(axis=0)
    return found


def _unconfounded(training: TrainingSet) -> Array:
    """A mask of the markers' features, if each class was painted in images of its own.

    The channel that finds the objects may then differ only because one well took up more stain.
    """
    channels = training.channels
    apart = all(len(np.unique(x.painted.classes[x.painted.classes > 0])) < 2 for x in training)
    apart &= any(stats.finds and stats.levels is not None for stats in channels)
    markers = [apart and not stats.finds and stats.span[1] > 3 * stats.noise for stats in channels]
    readouts = [own for own, stats in zip(markers, channels, strict=True) if stats.levels]
    return np.append(np.repeat(markers, COUNT), np.repeat(readouts, READOUTS)).astype(bool)
