"""Work out what the background strokes lie on: negative cells, objects, or a photograph."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_egsis.core.arrays import Array
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.features.filters import COUNT, brightness, top_hat
from napari_egsis.engine.classifier.fitting.examples import connected
from napari_egsis.engine.classifier.fitting.samples import Samples, TrainingSet
from napari_egsis.errors import InputError

_CALM, _POLAR = 6, 0.5
"""Below this variety and this polarity, the background itself is full of blobs, as in tissue."""
_DIMMER = (0.03, 0.6)
"""A blob is a dim negative if its height is between these shares of the objects' height."""
_WIDER = 1.6
"""The radii of dim negatives and of objects differ by less than this factor."""
_DABS = 2
"""Dim negatives need this many dabs, or twice as many crossings by longer strokes."""
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_RAYS = np.multiply.outer([np.sin(_ANGLES), np.cos(_ANGLES)], np.arange(64))
"""The (2, ray, step) offsets of rays that start at a pixel."""
_AROUND = 0.7
"""A pixel lies on a blob if the brightness falls along this share of its rays."""
_MOST_PIECES = 12
_FAINTEST = 0.1
_BUSY = 0.25
"""A background is busy if a tenth of it is higher than this share of the brightest class."""
_NO_BACKGROUND = (
    "No stroke lies on the background. The lowest id is taken for it, but that one is on objects, "
    "as the others are. Paint 1 on some empty background, and 2 or more on the objects."
)


class _Blob(NamedTuple):
    radius: float
    """The radius is 0 if the samples lie on no blob."""
    indices: Array
    is_dab: bool
    """Whether the whole stroke lies within the blob, or covers much of its width."""


def require_background(training: TrainingSet) -> None:
    """Refuse strokes whose lowest id lies on objects, as all the others do."""
    for channel, dark in product(range(len(training.channels)), (True, False)):
        if all(_on_blobs(training, channel, dark, objects) for objects in (False, True)):
            raise InputError(_NO_BACKGROUND)


def dim_negatives(training: TrainingSet) -> list[Array] | None:
    """For each image, the background samples that lie on dimmer objects of the painted kind.

    An image of only such objects would be stretched until they look like the wanted ones. So they
    become a class of their own, which the stored brightness tells apart.
    """
    for channel in range(len(training.channels)):
        if negatives := _negatives(training, channel):
            if training.groups[~np.concatenate(negatives)].all():
                raise InputError(_NO_BACKGROUND)
            return negatives
    return None


def is_photograph(training: TrainingSet) -> bool:
    """Whether the classes are parts of a photograph or a scan, and not stained objects.

    Then the background is busy in every channel, and some class does not stand out from it. The
    image's contrast does not depend on the classes' shares, so it can stand for the exposure.
    """
    channels, classes = (training.channels, training.classes)
    if not any(stats.levels and stats.dark_background for stats in channels):
        return False
    rows, ids = training.rows, np.arange(1, classes.max() + 1)
    stand_out = np.zeros(len(ids), bool)
    for channel, stats in enumerate(channels):
        own, dark = rows[:, channel * COUNT :], stats.dark_background
        height = brightness(own) * (1 if dark else -1)
        levels, background = ndimage.median(height, classes, ids), height[classes == 0]
        if np.quantile(background, 0.9) < (step := _BUSY * max(levels)):
            return False
        if min(levels) < np.median(background) - step:  # A stain would lie on one side only.
            continue
        for values in (height, top_hat(own, dark=dark)):
            usual = np.quantile(values[classes == 0], 0.8)
            stand_out |= ndimage.median(values, classes, ids) > usual
    return not stand_out.all()


def _on_blobs(training: TrainingSet, channel: int, dark: bool, objects: bool) -> bool:
    """Whether most of the strokes on objects, or of those of the background, lie on blobs."""
    found = []
    for samples in training:
        strokes, noise = samples.painted.strokes, samples.painted.found[channel].quiet
        height = top_hat(samples.rows[:, channel * COUNT :], dark=dark)
        height *= samples.norms[channel].contrast
        # Tissue is full of faint blobs, so these must stand out about as far as the objects do.
        least = max(3 * noise, _FAINTEST * np.median(height[samples.groups > 0]) * (not objects))
        for stroke in np.unique(strokes[(samples.groups > 0) == objects])[:_MOST_PIECES]:
            own = strokes == stroke
            blobs = _blobs(samples, channel, own & (height > least), dark=dark)
            found.append(any(b.radius and len(b.indices) > 0.8 * own.sum() for b in blobs))
    return sum(found) > (0.5 if objects else 0.7) * len(found)


def _negatives(training: TrainingSet, channel: int) -> list[Array] | None:
    stats = training.channels[channel]
    polarity = max((abs(texture.polarity) for texture in stats.textures), default=0)
    if not stats.finds or (stats.variety < _CALM and polarity < _POLAR):
        return None
    heights, dark = [], stats.dark_background  # The heights are in the fit's units.
    for samples in training:
        scale = samples.norms[channel].contrast / stats.gain(samples.painted.found[channel])
        own = samples.rows[:, channel * COUNT :]
        heights.append(scale * top_hat(own, dark=dark))
    height, classes = (np.concatenate(heights), training.classes)
    level = min(np.median(height[classes == c]) for c in range(1, classes.max() + 1))
    low, high = max(_DIMMER[0] * level, 3 * stats.noise), _DIMMER[1] * level
    dim = [
        _blobs(samples, channel, (samples.groups == 0) & (own > low) & (own < high), dark=dark)
        for samples, own in zip(training, heights, strict=True)
    ]
    if sum(blob.radius > 0 for own in dim for blob in own) < _DABS:
        return None
    wanted = [blob.radius for x in training for blob in _blobs(x, channel, x.groups > 0, dark=dark)]
    usual = np.median([radius for radius in wanted if radius] or 0)
    negatives = [[b for b in own if usual / _WIDER < b.radius < usual * _WIDER] for own in dim]
    # A dab is deliberate, whereas a long stroke crosses many faint things by chance.
    if sum(1 + blob.is_dab for own in negatives for blob in own) < 2 * _DABS:
        return None
    return [
        np.isin(range(len(own)), np.concatenate([[], *(blob.indices for blob in blobs)]))
        for own, blobs in zip(heights, negatives, strict=True)
    ]


def _blobs(samples: Samples, channel: int, chosen: Array, *, dark: bool) -> list[_Blob]:
    """Measure the blob under each of the largest connected groups of the `chosen` samples.

    From a blob's middle, nearly all rays fall to half its height before they meet a brighter thing.
    """
    if not (indices := np.flatnonzero(chosen)).size:
        return []
    image, norm, found = samples.image, samples.norms[channel], []
    places = samples.example.places(image)[:, indices]
    heights = top_hat(samples.rows[indices, channel * COUNT :], dark=dark)
    pieces = connected(places, np.zeros_like(indices))[0]
    for piece in np.argsort(-np.bincount(pieces), kind="stable")[:_MOST_PIECES]:
        own = np.flatnonzero(pieces == piece)
        middle = own[np.abs(places.T[own] - np.median(places.T[own], 0)).sum(axis=1).argmin()]
        window = Window.whole((1, 1, 1)).moved(places[:, middle])
        window = window.grown((0, _RAYS.shape[2], _RAYS.shape[2]), image.shape)
        plane = image.pyramid.smooth(norm.apply(image.read(channel, window)), 0, 1.5)[0]
        start = (places[:, middle] - window.starts)[1:, None, None]
        rays = ndimage.map_coordinates(plane, start + _RAYS, order=0, mode="nearest")
        rays = (rays - rays[:, :1]) * (1 if dark else -1)
        beyond = np.abs(rays) > heights[middle] / 2
        ends = beyond.argmax(axis=1)
        falls = rays[range(len(rays)), ends] < 0
        radius = float(np.median(ends[falls])) if falls.mean() > _AROUND else 0.0
        strokes = samples.painted.strokes
        stroke = samples.example.places(image)[:, strokes == strokes[indices[middle]]]
        within = np.ptp(stroke, axis=1).max() < 3 * radius and len(own) > 0.8 * stroke.shape[1]
        width = np.sqrt(np.linalg.eigvalsh(np.cov(places[1:, own], ddof=0)).clip(0)[0])
        found.append(_Blob(radius, indices[own], bool(within or width > radius / 5)))
    return found
