"""The second regression, which tells the classes of objects apart once the first has found them."""

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.features.filters import COUNT, READOUTS
from napari_egsis.engine.classifier.fitting.lessons import AnyWell, Lesson
from napari_egsis.engine.classifier.fitting.stains import stroke_numbers
from napari_egsis.engine.classifier.regression import Units, balanced, boldness, regress

_RIDGE = 0.001
"""The penalty on the brightness features, which is a tenth of that on the others."""
_SHOWS = 0.6
"""A brightness feature is tried if it shows this share of the best one's step between classes."""
_EXPLAINED = 0.9
"""Brightness explains the classes if it classifies this share of the strokes correctly."""
_CARRIES_OVER, _FOLDS = 0.85, 10
"""Markers explain the classes if they reach this accuracy in cross-validation with these folds."""


def class_filters(
    wells: AnyWell, lessons: list[Lesson], weights: Array, ridge: Array, modesty: float
) -> Units:
    """Tell the classes of objects apart, by the stored brightness alone if that explains them.

    The narrowest brightness feature that shows the difference is taken. A wider one, like the other
    features, also sees an object's neighbors, whose classes change from well to well.
    """
    classes = np.concatenate([lesson.painted.classes for lesson in lessons])
    objects, weights = classes[wells.samples] > 0, wells.spread(balanced(weights, classes))
    rows, samples, weights = wells.rows[objects], wells.samples[objects], weights[objects]
    classes, strokes = classes[samples] - 1, stroke_numbers([x.painted for x in lessons])[samples]
    every = np.arange(rows.shape[1])
    readouts = every[COUNT * len(lessons[0].stains) :]
    views = list(readouts.reshape(-1, READOUTS).T)
    # A view must show the difference all over a stroke, and not only at its ends.
    lows = np.array([np.quantile(rows[classes == c], 0.1, axis=0) for c in np.unique(classes)])
    steps = [np.ptp(lows[:, view], axis=0).max(initial=0) for view in views]
    views = [view for view, step in zip(views, steps, strict=True) if step > _SHOWS * max(steps)]
    # These share one scale, so the channel with the largest step between classes has most say.
    ridge[readouts] = _RIDGE * max(steps) ** 2 / (rows[:, readouts].var(axis=0) + 1e-4) + 1e-6
    tries = [*views, every]
    if (own := _unconfounded(lessons)).any():
        right = _held_out(rows[:, own], classes, weights, ridge[own], strokes) == classes
        if right.mean() >= _CARRIES_OVER:
            tries = [every[own]]
    for columns in tries:
        units = regress(rows[:, columns], classes, weights, ridge[columns]).among(
            columns, len(every)
        )
        right = units.scores(rows).argmax(axis=0) == classes
        if np.mean(ndimage.mean(right, strokes, np.unique(strokes)) > 0.5) >= _EXPLAINED:
            break
    units.weights[...] *= boldness(units.scores(rows), classes, weights, modesty)
    return units


def _held_out(rows: Array, classes: Array, weights: Array, ridge: Array, strokes: Array) -> Array:
    """Predict each sample by a fit without its stroke, or give -1 if that fit lacks a class."""
    found, folds = np.full(len(rows), -1), np.unique(strokes, return_inverse=True)[1] % _FOLDS
    for fold in np.unique(folds):
        seen = folds != fold
        if np.isin(classes, classes[seen]).all():
            own = balanced(weights[seen], classes[seen])
            units = regress(rows[seen], classes[seen], own, ridge)
            found[~seen] = units.scores(rows[~seen]).argmax(axis=0)
    return found


def _unconfounded(lessons: list[Lesson]) -> Array:
    """A mask of the markers' features, if each class was painted in images of its own.

    The channel that finds the objects may then differ only because one well took up more stain.
    """
    stains = lessons[0].stains
    apart = all(len(np.unique(x.painted.classes[x.painted.classes > 0])) < 2 for x in lessons)
    apart &= any(stain.finds and stain.levels is not None for stain in stains)
    markers = [apart and not stain.finds and stain.span[1] > 3 * stain.noise for stain in stains]
    readouts = [own for own, stain in zip(markers, stains, strict=True) if stain.levels]
    return np.append(np.repeat(markers, COUNT), np.repeat(readouts, READOUTS)).astype(bool)
