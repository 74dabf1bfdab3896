"""What the jobs that fit a classifier share: its settings, and its use on a plane or volume."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.instances.finding import find_objects
from napari_egsis.engine.progress import Progress
from napari_egsis.plugin.segment.overlays import Drawn, draw_shares
from napari_egsis.settings import Settings

_OVERLAYS = {"probabilities", "uncertainty"}


def for_fitting(settings: Settings) -> Settings:
    """Without those that need no new fit."""
    return replace(settings, parting=0, min_size=0)


@dataclass(frozen=True, eq=False)
class Detected:
    objects: Array
    """They count from 1."""
    classes: Array
    """The class id of each, from 0."""
    dabs: Array | None = None
    """Where the user has said what is one object."""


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

    def objects(self, progress: Progress) -> Detected:
        found, shape = (
            find_objects(self.prediction, self.window, self.painted, progress),
            self.part.space_shape,
        )
        near, marks = self.painted
        dabs = marks[self.window.within(near)].reshape(shape) > 1
        classes = self.prediction.model.id_array[found.classes]
        return Detected(found.labels.reshape(shape), classes, dabs)

    def labels(self, progress: Progress) -> Array:
        """The class ids."""
        ids = self.prediction.model.id_array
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
