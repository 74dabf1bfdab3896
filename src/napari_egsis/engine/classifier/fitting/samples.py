"""The samples that a fit learns from: each example's features, normalised and resampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.cutting import Smoothing, decide
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.features.gains import with_estimated_gain
from napari_egsis.engine.classifier.features.normalisation import ChannelStatistics, Normalisation
from napari_egsis.engine.classifier.features.resampled import ResampledImage
from napari_egsis.engine.classifier.fitting.channel_statistics import PaintedPixels, fit_channels
from napari_egsis.engine.classifier.fitting.examples import Example, TrainingCrop
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.classifier.prediction import weighed
from napari_egsis.engine.classifier.regression import LinearWeights
from napari_egsis.engine.progress import Progress

_MAX_CROPS = 3
"""At most this many images get a training crop."""
_OTHER_EXPOSURE = 1.4
"""Samples are augmented only with contrasts that differ by more than this factor."""


@dataclass(frozen=True)
class Samples:
    example: Example
    image: ResampledImage
    painted: PaintedPixels
    norms: tuple[Normalisation, ...]
    groups: Array
    """Each sample's group: 0 for the background, and one number for classes that look alike."""
    rows: Array
    """The (sample, feature) values."""
    crop: TrainingCrop | None

    @property
    def weights(self) -> Array:
        """Each sample's weight, which is almost 0 where the image has no data."""
        return self.example.weights * np.where(np.isnan(self.painted.values).all(axis=1), 1e-9, 1)

    def augmented_rows(self, channels: Sequence[ChannelStatistics]) -> list[Array]:
        """The feature rows as they are, and as they would be among only dim or bright objects.

        The usual object sets an image's contrast, so the same cell looks different in each.
        """
        found = [self.rows]
        for name in ("dim", "bright"):
            norms = list(self.norms)
            for k, (own, stats) in enumerate(zip(self.painted.found, channels, strict=True)):
                if stats.levels and stats.finds:
                    level = stats.gain(own) * (stats.least if name == "dim" else stats.span[1])
                    if abs(np.log(level / norms[k].contrast)) > np.log(_OTHER_EXPOSURE):
                        norms[k] = Normalisation.at(level, own, stats)
            if tuple(norms) != self.norms:
                found.append(self.example.rows(self.image, tuple(norms), None, name))
        return found

    def decided(self, scores: Array, smoothing: Smoothing) -> Array:
        """The classes that `scores` give at the training crop's unpainted places."""
        assert self.crop
        classes = decide(scores, self.crop.colors, self.image.pyramid, smoothing)
        return classes[*self.crop.unpainted]

    def scores(self, linear: LinearWeights) -> Array:
        assert self.crop
        (scores,) = weighed(self.crop.features, [linear], self.image.pyramid, self.crop.window)
        return scores


class TrainingSet(list[Samples]):
    """The samples of every example. Its arrays join them, in the order of the examples."""

    def __init__(self, images: list[Samples], channels: tuple[ChannelStatistics, ...]) -> None:
        super().__init__(images)
        self.channels = channels
        self.classes = np.concatenate([one.painted.classes for one in self])
        self.groups = np.concatenate([one.groups for one in self])
        self.rows = np.concatenate([one.rows for one in self])
        self.cropped = [one for one in self if one.crop]

    @cached_property
    def augmented(self) -> tuple[Array, Array]:
        """The rows at each contrast that an image could have, and the sample that each shows."""
        rows, indices, start = [], [], 0
        for own in (samples.augmented_rows(self.channels) for samples in self):
            rows += own
            indices += [start + np.arange(len(own[0]))] * len(own)
            start += len(own[0])
        return np.concatenate(rows), np.concatenate(indices)

    def spread(self, weights: Array) -> Array:
        """Divide each sample's weight among its `augmented` rows."""
        return (weights / np.bincount(self.augmented[1]))[self.augmented[1]]


def sample_examples(
    examples: Sequence[Example],
    classes: Sequence[Array],
    domain: Domain,
    chosen: Sequence[int] | None,
    progress: Progress,
) -> TrainingSet:
    """Sample each example. `classes` count from 0, and `chosen` is as in `fit_channels`."""
    images = [domain.scene(e.image.pixels, e.image.spacing) for e in examples]
    several = any(own.max() > 1 for own in classes)  # Only several classes need surroundings.

    def read(has_gaps: Sequence[bool]) -> list[PaintedPixels]:
        painted: list[PaintedPixels] = []
        for example, image, own in zip(examples, images, classes, strict=True):
            progress("Reading the images", len(painted) / len(examples))
            found, values = example.image.statistics(image, has_gaps), example.values(image)
            missing = [gaps.missing(v, s.fill) for v, s in zip(values.T, found, strict=True)]
            values = np.where(np.transpose(missing), np.nan, values)
            strokes = np.unique(example.strokes[0] * (own.max() + 1) + own, return_inverse=True)[1]
            around = example.surroundings(image, (own > 0) & several)
            painted.append(PaintedPixels(found, values, own, strokes, around))
        return painted

    painted = read([True] * len(images[0].channels))
    background = np.concatenate([one.values[one.classes == 0] for one in painted])
    if not all(has_gaps := (np.isnan(background).mean(axis=0) < 0.9).tolist()):
        painted = read(has_gaps)
    found, groups = fit_channels(painted, chosen)
    channels = tuple(replace(one, has_gaps=flag) for one, flag in zip(found, has_gaps, strict=True))
    painted = [replace(one, found=[*with_estimated_gain(one.found, channels)]) for one in painted]
    richest = sorted(range(len(examples)), key=lambda n: -np.count_nonzero(classes[n]))
    cropped = {examples[n].image: n for n in richest[:_MAX_CROPS][::-1] if classes[n].any()}
    sampled = []
    for number, (example, image, own) in enumerate(zip(examples, images, painted, strict=True)):
        progress("Learning from the strokes", number / len(examples))
        norms, crop = tuple(map(Normalisation.of, own.found, channels)), None
        if number in cropped.values():
            window = example.busiest_window(image, own.classes > 0)
            crop = example.image.crop(image, norms, window)
        elif example.image not in cropped:
            example.image.drop_crop()
        rows = example.rows(image, norms, crop)
        sampled.append(Samples(example, image, own, norms, groups[own.classes], rows, crop))
    return TrainingSet(sampled, channels)
