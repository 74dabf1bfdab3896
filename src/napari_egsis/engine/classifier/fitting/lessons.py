"""The samples that a fit learns from: each example's features, normalised and resampled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.engine.classifier.cutting import Smoothing, decide
from napari_egsis.engine.classifier.features import gaps
from napari_egsis.engine.classifier.features.exposure import Exposure, Stain
from napari_egsis.engine.classifier.features.gains import as_exposed
from napari_egsis.engine.classifier.features.scene import Scene
from napari_egsis.engine.classifier.fitting.examples import Example, Study
from napari_egsis.engine.classifier.fitting.stains import Samples, stains_of
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.classifier.prediction import weighed
from napari_egsis.engine.classifier.regression import Units
from napari_egsis.engine.progress import Progress

_STUDIED = 3
"""At most this many images get a training crop."""
_OTHER_EXPOSURE = 1.4
"""Samples are augmented only with contrasts that differ by more than this factor."""


@dataclass(frozen=True)
class Lesson:
    example: Example
    scene: Scene
    painted: Samples
    stains: tuple[Stain, ...]
    exposures: tuple[Exposure, ...]
    groups: Array
    """Each sample's group: 0 for the background, and one number for classes that look alike."""
    rows: Array
    """The (sample, feature) values."""
    study: Study | None

    @property
    def weights(self) -> Array:
        """Each sample's weight, which is almost 0 where the image has no data."""
        return self.example.weights * np.where(np.isnan(self.painted.values).all(axis=1), 1e-9, 1)

    def rows_in_any_well(self) -> list[Array]:
        """The feature rows as they are, and as they would be among only dim or bright objects.

        The usual object sets an image's contrast, so the same cell looks different in each.
        """
        found = [self.rows]
        for name in ("dim", "bright"):
            exposures = list(self.exposures)
            for k, (own, stain) in enumerate(zip(self.painted.found, self.stains, strict=True)):
                if stain.levels and stain.finds:
                    level = stain.gain(own) * (stain.least if name == "dim" else stain.span[1])
                    if abs(np.log(level / exposures[k].contrast)) > np.log(_OTHER_EXPOSURE):
                        exposures[k] = Exposure.at(level, own, stain)
            if tuple(exposures) != self.exposures:
                found.append(self.example.rows(self.scene, tuple(exposures), None, name))
        return found

    def decided(self, scores: Array, smoothing: Smoothing) -> Array:
        """The classes that `scores` give at the training crop's unpainted places."""
        assert self.study
        classes = decide(scores, self.study.colors, self.scene.pyramid, smoothing)
        return classes[*self.study.unpainted]

    def scores(self, units: Units) -> Array:
        assert self.study
        (scores,) = weighed(self.study.features, [units], self.scene.pyramid, self.study.window)
        return scores


@dataclass(frozen=True)
class AnyWell:
    """The painted samples at each contrast that an image of their classes could have."""

    rows: Array
    samples: Array
    """The index of the sample that each row shows."""

    @classmethod
    def of(cls, lessons: list[Lesson]) -> Self:
        rows, samples, start = [], [], 0
        for own in (lesson.rows_in_any_well() for lesson in lessons):
            rows += own
            samples += [start + np.arange(len(own[0]))] * len(own)
            start += len(own[0])
        return cls(np.concatenate(rows), np.concatenate(samples))

    def spread(self, weights: Array) -> Array:
        """Divide each sample's weight among its rows."""
        return (weights / np.bincount(self.samples))[self.samples]


def lessons_of(
    examples: Sequence[Example],
    classes: Sequence[Array],
    domain: Domain,
    chosen: Sequence[int] | None,
    progress: Progress,
) -> list[Lesson]:
    """Sample each example. `classes` count from 0, and `chosen` is as in `fit_channels`."""
    scenes = [domain.scene(e.specimen.pixels, e.specimen.spacing) for e in examples]
    several = any(own.max() > 1 for own in classes)  # One class has no use for surroundings.

    def samples(has_gaps: Sequence[bool]) -> list[Samples]:
        painted: list[Samples] = []
        for example, scene, own in zip(examples, scenes, classes, strict=True):
            progress("Reading the images", len(painted) / len(examples))
            found, values = example.specimen.statistics(scene, has_gaps), example.values(scene)
            missing = [gaps.missing(v, s.fill) for v, s in zip(values.T, found, strict=True)]
            values = np.where(np.transpose(missing), np.nan, values)
            strokes = np.unique(example.strokes[0] * (own.max() + 1) + own, return_inverse=True)[1]
            around = example.surroundings(scene, (own > 0) & several)
            painted.append(Samples(found, values, own, strokes, around))
        return painted

    painted = samples([True] * len(scenes[0].channels))
    background = np.concatenate([one.values[one.classes == 0] for one in painted])
    if not all(has_gaps := (np.isnan(background).mean(axis=0) < 0.9).tolist()):
        painted = samples(has_gaps)
    found, groups = stains_of(painted, chosen)
    stains = tuple(replace(one, has_gaps=flag) for one, flag in zip(found, has_gaps, strict=True))
    painted = [replace(one, found=as_exposed(one.found, stains)) for one in painted]
    richest = sorted(range(len(examples)), key=lambda n: -np.count_nonzero(classes[n]))
    studied = {examples[n].specimen: n for n in richest[:_STUDIED][::-1] if classes[n].any()}
    lessons = []
    for number, (example, scene, own) in enumerate(zip(examples, scenes, painted, strict=True)):
        progress("Learning from the strokes", number / len(examples))
        exposures, study = tuple(map(Exposure.of, own.found, stains)), None
        if number in studied.values():
            window = example.busiest_window(scene, own.classes > 0)
            study = example.specimen.study(scene, exposures, window)
        elif example.specimen not in studied:
            example.specimen.drop_study()
        rows = example.rows(scene, exposures, study)
        lessons.append(
            Lesson(example, scene, own, stains, exposures, groups[own.classes], rows, study)
        )
    return lessons
