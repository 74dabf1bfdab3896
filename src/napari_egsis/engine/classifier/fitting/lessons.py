"""Examples at one exposure and pixel size, the richest of them with all their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_egsis.engine.classifier.cutting import Smoothing, decide
from napari_egsis.engine.classifier.features.exposure import Exposure, Stain, Statistics
from napari_egsis.engine.classifier.features.scene import Scene
from napari_egsis.engine.classifier.fitting.examples import Example, Study
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.classifier.prediction import weighed
from napari_egsis.engine.classifier.regression import Units
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.progress import Progress

_STUDIED = 3
"""So many images are looked at beyond their strokes."""


@dataclass(frozen=True)
class Lesson:
    example: Example
    scene: Scene
    exposures: tuple[Exposure, ...]
    classes: Array
    study: Study | None

    def decided(self, scores: Array, smoothing: Smoothing) -> Array:
        """The classes at the study's unpainted places."""
        assert self.study
        classes = decide(scores, self.study.colors, self.scene.pyramid, smoothing)
        return classes[*self.study.unpainted]

    def scores(self, units: Units) -> Array:
        assert self.study
        return weighed(self.study.features, units, self.scene.pyramid, self.study.window.shape)


def lessons_of(
    examples: Sequence[Example], ids: Array, domain: Domain, progress: Progress
) -> tuple[tuple[Stain, ...], list[Lesson]]:
    scenes = [domain.scene(e.specimen.pixels, e.specimen.spacing) for e in examples]
    classes = [ids.searchsorted(example.ids.astype(np.uint64)) for example in examples]
    found: list[list[Statistics]] = []
    heights = []
    for example, scene in zip(examples, scenes, strict=True):
        progress("Reading the images", len(found) / len(examples))
        found.append(example.specimen.statistics(scene))
        middle, contrast = np.array([(np.mean(s.quantiles[1:3]), s.contrast) for s in found[-1]]).T
        height = (example.values(scene) - middle) / np.where(contrast, contrast, np.inf)
        heights.append(np.nan_to_num(height).clip(-3, 3))
    height, objects = np.concatenate(heights), np.concatenate(classes) > 0
    dark = height[~objects].mean(axis=0) <= height[objects].mean(axis=0)
    telling = [own for own, c in zip(found, classes, strict=True) if c.any()]
    usual = np.median([[(s.contrast, s.clarity, s.variety) for s in own] for own in telling], 0)
    stains = tuple(Stain(bool(side), *own) for side, own in zip(dark, usual.tolist(), strict=True))
    richest = sorted(range(len(examples)), key=lambda n: -np.count_nonzero(classes[n]))
    chosen = {examples[n].specimen: n for n in richest[:_STUDIED][::-1] if classes[n].any()}
    lessons = []
    for number, (example, scene) in enumerate(zip(examples, scenes, strict=True)):
        exposures, study = tuple(map(Exposure.of, found[number], stains)), None
        if number in chosen.values():
            study = example.specimen.study(scene, exposures, example.busiest_window(scene, ids[0]))
        elif example.specimen not in chosen:
            example.specimen.drop_study()
        lessons.append(Lesson(example, scene, exposures, classes[number], study))
    return stains, lessons
