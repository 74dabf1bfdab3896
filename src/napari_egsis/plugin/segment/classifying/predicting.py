"""What the jobs that fit a classifier share: its settings, and its use on a plane or volume."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_egsis.engine.classifier.features.windows import Window
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.compiled import Array
from napari_egsis.engine.objects.finding import find_objects
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.segment.overlays import Drawn, draw_shares
from napari_egsis.project.grid import Grid
from napari_egsis.project.objects.found import Found
from napari_egsis.settings import Settings

_OVERLAYS = {"probabilities", "uncertainty"}


def for_fitting(settings: Settings) -> Settings:
    """Without those that need no new fit."""
    return replace(settings, parting=0, min_size=0)


@dataclass(frozen=True)
class Predicted:
    """A part of an annotation, as a window of a specimen with the strokes around it."""

    part: Grid
    prediction: Prediction
    window: Window
    painted: Painted

    @classmethod
    def whole(cls, part: Grid, prediction: Prediction, seeds: Array) -> Self:
        window = Window.whole(prediction.scene.native_shape)
        marks = prediction.model.marks(seeds.reshape(window.shape))
        return cls(part, prediction, window, (window, marks))

    def labels(self, found: Found | None, progress: Progress) -> Array:
        """The class ids. With `found`, they are those of the objects, which are put into it."""
        ids = self.prediction.model.id_array
        if found:
            objects = find_objects(self.prediction, self.window, self.painted, progress)
            return found.put(self.part, objects.labels, ids[objects.classes[1:]])
        classes = np.empty(self.window.shape, np.uint8)
        for one, tile in self.prediction.tiles(self.window, self.painted, progress):
            classes[one.within(self.window)] = tile.classes
        return ids[classes].reshape(self.part.shape)

    def overlays(self, wanted: frozenset[str], progress: Progress) -> Drawn:
        if not wanted & _OVERLAYS:
            return {}
        ids = self.prediction.model.ids
        shares = np.empty((len(ids), *self.window.shape), np.float32)
        for one, tile in self.prediction.tiles(self.window, self.painted, progress):
            shares[:, *one.within(self.window)] = tile.probabilities()
        return draw_shares(wanted, ids, shares, self.part)
